PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python

.PHONY: demo setup test lint models

demo: .venv/core
	$(BIN)/tocsin demo

setup: .venv/everything

test: setup
	$(BIN)/pytest $(TESTS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/core: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

.venv/everything: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable '.[x,train,cluster,grafana]' --group dev
	touch $@ .venv/core
