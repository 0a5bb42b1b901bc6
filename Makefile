# Each target sets up what it needs in .venv. Another interpreter: make demo PYTHON=python3.15
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/.base
	$(BIN)/offbeat demo --out demo

test: .venv/.dev
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench
	$(BIN)/python -m benchmarks $(ARGS)

.venv/.dev: EXTRAS := [dev]
.venv/.bench: EXTRAS := [bench]
# implicit is built from its source, and is compared on the CPU.
.venv/.bench: export IMPLICIT_DISABLE_CUDA := 1
.venv/.base .venv/.dev .venv/.bench: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.$(EXTRAS)'
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("Offbeat needs Python 3.15 or later; name one with PYTHON=")'
	$(PYTHON) -m venv .venv
