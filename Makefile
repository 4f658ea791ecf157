# Each target sets up what it needs in .venv, at the versions in constraints.txt.
# uv picks the interpreter that .python-version names, and downloads it if it is missing.
BIN := .venv/bin
BOOTSTRAP_UV := .venv-uv/bin/uv
UV := $(or $(shell command -v uv),$(BOOTSTRAP_UV))
INSTALL := $(UV) pip install -q --python $(BIN)/python -c constraints.txt

# uv installs no bytecode. Without its cache, each new process would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint docs bench bench-quick
.PRECIOUS: .venv/installed-%

demo: .venv/installed
	@$(BIN)/symfloq discover two-spin
	@$(BIN)/python examples/discover_tour.py

test: .venv/installed-test
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Every page is read again, since the reference also depends on the docstrings.
docs: .venv/installed-docs
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning -c docs -d build/doctrees . build/docs
	@echo "Open build/docs/index.html"

# SYMFLOQ_PYSR_COMMAND and SYMPT_PYTHON name installations of your own. SECTIONS picks sections.
SYMPT := $(if $(SYMPT_PYTHON),,.venv-sympt/installed)

bench: .venv/installed-bench $(SYMPT)
	@pysr=$${SYMFLOQ_PYSR_COMMAND:-$$(bash .ci/install-pysr)} || { \
	    echo "Install micromamba (https://mamba.readthedocs.io), or let PySR fetch its own Julia:"; \
	    echo "    SYMFLOQ_PYSR_COMMAND=$(abspath $(BIN))/python make bench"; false; } >&2 && \
	SYMFLOQ_PYSR_COMMAND=$$pysr $(BIN)/python -m benchmarks $(SECTIONS)

bench-quick: .venv/installed-bench $(SYMPT)
	$(BIN)/python -m benchmarks --quick $(SECTIONS)

$(BOOTSTRAP_UV):
	python3 -m venv .venv-uv
	.venv-uv/bin/python -m pip install -q uv

.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv -q --clear .venv

.venv/installed: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(INSTALL) -e .
	@touch $@

.venv/installed-%: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(INSTALL) -e ".[$*]"
	@touch $@

# SymPT pins its own SymPy and NumPy.
.venv-sympt/installed: | $(UV)
	$(UV) venv -q --clear $(@D)
	$(UV) pip install -q --python $(@D)/bin/python sympt==1.2.1
	@touch $@
