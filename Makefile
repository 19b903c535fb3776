PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test manual lint bench

demo: .venv/base.installed
	$(BIN)/goeswith demo

test: .venv/test.installed
	$(BIN)/python -m pytest -m "not manual"

manual: .venv/test.installed
	$(BIN)/python -m pytest -m manual
	$(BIN)/python -m pytest --doctest-modules --import-mode=prepend src --ignore=src/goeswith/spark

lint: .venv/lint.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/bench.installed
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
