PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: install demo test lint openapi benchmark

install: $(VENV)/with-service

demo: install
	@$(BIN)/calibrant demo $(ARGS)

test: $(VENV)/with-test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: $(VENV)/with-test $(VENV)/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

openapi: $(VENV)/with-test
	$(BIN)/python -m tests.test_manual

benchmark: $(VENV)/with-test
	$(BIN)/python -m benchmarks.speed $(ARGS)

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Calibrant needs Python 3.11+; name one with PYTHON=")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/with-service: $(VENV)/pyvenv.cfg pyproject.toml constraints.txt
	$(INSTALL) .
	@touch $@

$(VENV)/with-test: $(VENV)/pyvenv.cfg pyproject.toml constraints.txt
	$(INSTALL) '.[test]'
	@touch $@

$(VENV)/with-lint: $(VENV)/pyvenv.cfg pyproject.toml constraints.txt
	$(INSTALL) '.[lint,text]'
	@touch $@
