PYTHON ?= python3
BIN := .venv/bin
WORKERS ?= 2
WEIGHTS := tocsin/inference/weights
ENGLISH := roberta-en-first roberta-en compact-en
ARABIC := teacher-ar compact-ar-bilingual compact-ar
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python

# uv compiles nothing ahead, so with this set every command would compile every library afresh.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo setup test lint docs models

demo: .venv/core
	$(BIN)/tocsin demo

setup: .venv/everything

test: setup
	$(BIN)/pytest --numprocesses $(WORKERS) $(TESTS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/python -m tests.reference

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/core: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

.venv/everything: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable '.[x,compare,cluster,grafana]' --group dev
	touch $@ .venv/core

# Rebuilds the shipped models from their recipes, teachers first. It takes hours on a CPU, and resumes.
models: setup
	for name in $(ENGLISH) $(ARABIC); do \
		$(BIN)/tocsin train --recipe recipes/$$name.toml --out runs/$$name || exit; \
	done
	for name in roberta-en compact-en compact-ar; do \
		mkdir -p $(WEIGHTS)/$$name && cp runs/$$name/*.* $(WEIGHTS)/$$name/ || exit; \
	done
