PYTHON ?= python3
BIN := .venv/bin
WEIGHTS := tocsin/inference/weights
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

# Rebuilds the shipped models from their recipes, teachers first. It takes hours on a CPU, and resumes.
models: setup
	for name in roberta-en compact-en teacher-ar compact-ar; do \
		$(BIN)/tocsin train --recipe recipes/$$name.toml --out runs/$$name || exit; \
	done
	for name in roberta-en compact-en compact-ar; do \
		mkdir -p $(WEIGHTS)/$$name && cp runs/$$name/*.* $(WEIGHTS)/$$name/ || exit; \
	done
