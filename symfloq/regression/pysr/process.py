"""Run PySR in a child process, because Julia and torch crash when they share one."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from symfloq.errors import InputError, SymfloqError
from symfloq.regression.pysr import worker

COMMAND_VARIABLE = "SYMFLOQ_PYSR_COMMAND"
FUNCTIONS = ("square", "sqrt", "exp", "log", "sin", "cos", "tan", "tanh", "sinh", "cosh", "atan")

_INSTALL_HINT = f"""\
PySR needs Julia. With internet access, `pip install pysr` and then `python -c "import pysr"` \
fetch it. Or take both from conda-forge:
    micromamba create -y -p DIR -c conda-forge pysr=0.16.8 python=3.11 julia=1.9 'scikit-learn<1.6'
    export {COMMAND_VARIABLE}="micromamba run -p DIR python\""""

# Cleans up if this process is killed, which closes the pipe on which the watchdog blocks.
_WATCHDOG_SCRIPT = """
import os, shutil, signal, sys
sys.stdin.read()
try:
    os.killpg(int(sys.argv[1]), signal.SIGKILL)
finally:
    shutil.rmtree(sys.argv[2], ignore_errors=True)
"""


class PySRError(SymfloqError):
    """The PySR child process could not start, failed, or exceeded its time limit."""


def is_pysr_installed() -> bool:
    """Whether SYMFLOQ_PYSR_COMMAND is set or this Python has PySR. Neither is started."""
    return bool(os.environ.get(COMMAND_VARIABLE)) or find_spec("pysr") is not None


@dataclass(frozen=True)
class PySR:
    """Settings of the PySR engine; `engine="pysr"` stands for `engine=PySR()`.

    Attributes:
        functions: The unary functions to use, in addition to + - * /.
        iterations: The number of search iterations for each coefficient.
        max_size: The maximum number of nodes in an expression.
        time_limit: The timeout of the child process in seconds, Julia's start-up included.
        command: The command line of a Python that has PySR. By default the environment
            variable SYMFLOQ_PYSR_COMMAND, or else this Python.

    Raises:
        InputError: If a function is not supported, or a number is below its minimum.
    """

    functions: Sequence[str] = ("square", "sqrt", "exp", "log", "sin", "cos", "tanh")
    iterations: int = 40
    max_size: int = 20
    time_limit: float = 1200.0
    command: str | Sequence[str] | None = None

    def __post_init__(self) -> None:
        if unknown := [name for name in self.functions if name not in FUNCTIONS]:
            raise InputError(
                f"unsupported functions {unknown}; choose from {', '.join(FUNCTIONS)}."
            )
        for name, minimum in (("iterations", 1), ("max_size", 7), ("time_limit", 1e-3)):
            if not minimum <= getattr(self, name) < float("inf"):
                raise InputError(f"{name} must be at least {minimum}; got {getattr(self, name)}.")

    def compute_fronts(self, problems: list[dict[str, Any]], seed: int) -> list[Any]:
        """The Pareto front of each problem. No process or file remains, even after an error."""
        job = {
            "problems": problems,
            "seed": seed % 2**32,
            "functions": list(self.functions),
            "iterations": self.iterations,
            "max_size": self.max_size,
        }
        with tempfile.TemporaryDirectory(prefix="symfloq-pysr-") as name:
            directory = Path(name)
            (directory / "job.json").write_text(json.dumps(job))
            # A copy, so that this package's modules do not shadow the child's.
            shutil.copy(worker.__file__, directory / "worker.py")
            status = self._run_child(directory)
            if status == 0 and (directory / "fronts.json").exists():
                return json.loads((directory / "fronts.json").read_text())
            log = (directory / "log").read_text(errors="replace").strip()[-1500:]
        is_julia_missing = "Could not find Julia" in log or "julia is not" in log.lower()
        if status == worker.IMPORT_FAILURE_STATUS or is_julia_missing:
            raise PySRError(f"PySR could not be loaded: {log}\n{_INSTALL_HINT}")
        raise PySRError(f"the PySR child ended with status {status} and no result. {log}".strip())

    def _run_child(self, directory: Path) -> int:
        command = self.command or os.environ.get(COMMAND_VARIABLE) or [sys.executable]
        program, *arguments = shlex.split(command) if isinstance(command, str) else command
        if (executable := shutil.which(program)) is None:
            raise PySRError(f"PySR's command {program!r} was not found.\n{_INSTALL_HINT}")
        with (directory / "log").open("wb") as log:
            child = subprocess.Popen(
                [os.path.abspath(executable), *arguments, "worker.py"],
                cwd=directory,
                env=os.environ | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(directory)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        cleanup = [sys.executable, "-I", "-c", _WATCHDOG_SCRIPT, str(child.pid), str(directory)]
        try:
            with subprocess.Popen(
                cleanup, stdin=subprocess.PIPE, start_new_session=True
            ) as watchdog:
                try:
                    return child.wait(self.time_limit)
                finally:
                    watchdog.kill()
        except subprocess.TimeoutExpired:
            raise PySRError(
                f"PySR exceeded its time limit of {self.time_limit:g} s and was stopped. Julia "
                "takes a minute or two to start; raise it with engine=PySR(time_limit=...)."
            ) from None
        finally:
            _kill_process_tree(child)


def _kill_process_tree(child: subprocess.Popen[bytes]) -> None:
    """Kill `child` and all its descendants."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(child.pid)], capture_output=True)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
    child.wait()
