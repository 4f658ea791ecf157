import pytest

from symfloq.cli import main


@pytest.fixture
def run_command(capsys):
    """A function that runs the command line and returns (exit status, stdout, stderr)."""

    def run(*arguments):
        with pytest.raises(SystemExit) as exit_info:
            main(list(map(str, arguments)))
        return exit_info.value.code, *capsys.readouterr()

    return run
