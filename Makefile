PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test quick lint docs

install: .venv/installed

# torch goes in first and pinned, so that pip does not choose a build for us.
.venv/for-demo: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable ".[text,label]"
	touch $@

.venv/installed: .venv/for-demo
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

demo: .venv/for-demo
	$(BIN)/semiprior demo

# Tests start many processes, each of which would otherwise parse the source where no cache is kept.
test: install
	$(BIN)/python -m compileall -q src
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(SELECT)

quick:
	$(MAKE) test SELECT='-m "not slow"'

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/mkdocs build --strict
