PYTHON ?= python3
EXTRAS ?= test
MINIMUM_VENV ?= .venv-minimum
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
NATIVE := $(shell find fastvec -name '*.pyx' -o -name '*.px[di]' -o -name '*.h')

.PHONY: install demo test test-minimum lint docs sanitize clean

install: .venv/built-$(EXTRAS)

demo: install
	$(BIN)/fastvec demo

test: install
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

# Tests against the lower bounds in pyproject.toml. They have wheels for Python 3.11.
test-minimum:
	$(PYTHON) -m venv $(MINIMUM_VENV)
	$(MINIMUM_VENV)/bin/python scripts/list_minimum_versions.py > $(MINIMUM_VENV)/constraints.txt
	$(MINIMUM_VENV)/bin/pip install -q -c $(MINIMUM_VENV)/constraints.txt -e ".[$(EXTRAS)]"
	PATH="$(abspath $(MINIMUM_VENV))/bin:$$PATH" pytest -q $(TESTS)

# pip finds fastvec installed, so it adds the extra without compiling again.
lint: install
	$(BIN)/pip install -q "fastvec[lint]"
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(filter-out %.h,$(NATIVE))
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/pip install -q "fastvec[docs]"
	$(BIN)/mkdocs build --strict

sanitize: install
	bash scripts/sanitize.sh

clean:
	rm -rf .venv .venv-minimum build dist site *.egg-info
	find fastvec -name '*.so' -delete

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/built-$(EXTRAS): pyproject.toml setup.py $(NATIVE) | $(BIN)/python
	$(BIN)/pip install -q -e ".[$(EXTRAS)]"
	touch $@
