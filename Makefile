PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test

run: .venv/runtime.installed
	$(BIN)/python -m realtime.run --source phantom

test: .venv/extras.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/runtime.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	touch $@

.venv/extras.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[train,dev]'
	touch $@ .venv/runtime.installed
