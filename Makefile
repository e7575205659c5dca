PYTHON ?= python3
BIN := .venv/bin
NATIVE := $(shell find native -type f) CMakeLists.txt
C_FILES := $(shell find native tests examples benchmarks -path benchmarks/workloads -prune -o \
	\( -name '*.[ch]' -o -name '*.cpp' \) -print 2>/dev/null)

.PHONY: build test lint format clean

build: .venv/.built

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.built: pyproject.toml $(NATIVE) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[test]'
	@touch $@

.venv/.linters: pyproject.toml | .venv/.built
	$(BIN)/pip install --quiet --editable '.[lint]'
	@touch $@

test: build
	$(BIN)/pytest

lint: build .venv/.linters
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(C_FILES)

format: .venv/.linters
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .
	@$(BIN)/clang-format -i $(C_FILES)

clean:
	rm -rf .venv build dist
