PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bounds lint bench

demo: .venv/installed
	$(BIN)/foretaste demo

test: .venv/installed
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# Kernels check no index unless they are compiled to.
bounds: .venv/installed
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest tests/queries/test_sequences.py

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/installed
	$(BIN)/python -m benchmarks $(ARGS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
