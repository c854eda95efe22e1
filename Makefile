# Each target installs what it needs into .venv. They need Python 3.11 or newer: make test PYTHON=python3.12
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bounds compat slow toolkits act wine bench

demo: .venv/.base
	$(BIN)/hubtok build recipes/gpt2-prefix.yaml recipes/examples/ctc.yaml recipes/examples/marathi.yaml

# The tests start hundreds of processes. Under PYTHONDONTWRITEBYTECODE each would compile the package again.
test: .venv/.dev
	$(BIN)/python -m compileall -q hubtok
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal -m "not slow"

# The kernels index without checks. This compiles them with checks, so that a stray index is an error.
bounds: .venv/.dev
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest tests/engine/test_engine.py tests/engine/test_kernels.py

# llama.cpp and Ollama need micromamba, and transformers.js npm. Their tests skip without those, unless HUBTOK_NO_SKIPS is set.
compat: .venv/.compat
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup tests/compat $(ARGS)

# These two download gigabytes. As for `bounds`, .ci/run has no time for them.
slow: .venv/.dev .venv/.slow
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m slow

toolkits: .venv/.compat
	$(BIN)/pytest --numprocesses 2 tests/toolkits

# The action under act, and Windows' Python under Wine. Both need micromamba; Wine also Debian's wine and binutils-mingw-w64.
act wine: .venv/.compat
	$(BIN)/pytest tests/platforms/test_$@.py

bench: .venv/.bench
	$(BIN)/python benchmarks/run.py $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "hubtok needs Python 3.11 or newer: set PYTHON=")'
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@
