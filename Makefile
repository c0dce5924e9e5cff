# Every target installs what it needs into .venv first. PYTHON chooses the interpreter.
PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11 python3.14; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$python && break; done)
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: help demo test test-system lint schemas benchmark

help:
	@echo "make demo       index the bundled sample and show who spoke when"
	@echo "make test       run the tests; test-system adds those that need root, SLURM and sshd"
	@echo "make lint       run ruff, mypy and import-linter"
	@echo "make schemas    write the schemas, the flags and the API's stub again from the code"
	@echo "make benchmark  measure speed and accuracy against their targets"

demo: $(VENV)/.installed
	$(BIN)/spkarchive demo demo
	@echo "To put spkarchive on your PATH: . $(abspath $(BIN))/activate"

test: $(VENV)/.installed-test
	$(BIN)/python -m pytest -n 2

test-system: $(VENV)/.installed-test
	$(BIN)/python -m pytest -n 2 --system

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

schemas: $(VENV)/.installed
	$(BIN)/python tools/generate.py

benchmark: $(VENV)/.installed-benchmark
	$(BIN)/python -m benchmarks

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "spkarchive needs Python 3.11 or later." >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) .
	@touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/pip
	$(INSTALL) ".[$*]"
	@touch $@ $(VENV)/.installed
