PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --editable
# Tests often wait, so there is one more worker than there are cores.
PYTEST := $(BIN)/pytest --numprocesses=$$(($$(nproc) + 1)) --maxprocesses=4 --dist=loadfile
NATIVE := $(shell find native -type f) CMakeLists.txt
C_FILES := $(shell find native tests examples benchmarks/programs -name '*.[ch]' -o -name '*.cpp')
# Scripts that are older than the linter. It checks all the others.
UNLINTED := axis boxes cards details diff dom events findings flame format growth heap lanes lists \
	memory model overview payload profile report scope series shell stacks state table timeline \
	tracks views
ASSETS := src/forktail/html/assets
JS_FILES := $(filter-out $(UNLINTED:%=$(ASSETS)/%.js),$(wildcard $(ASSETS)/*.js))
DENO := DENO_NO_UPDATE_CHECK=1 DENO_DIR=build/deno $(BIN)/deno

.PHONY: demo build wheel test test-all lint format bench forget-tables fuzz clean

demo: build
	@mkdir -p build/demo && rm -rf build/demo/recording
	$(CC) -g -o build/demo/shop examples/shop.c
	$(BIN)/forktail record --heap -o build/demo/recording -- build/demo/shop
	@echo
	$(BIN)/forktail tree build/demo/recording

# Tests start forktail thousands of times, and the environment may forbid it to keep bytecode.
build: .venv/.built
	@$(BIN)/python -m compileall -q src

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.built: pyproject.toml $(NATIVE) | $(BIN)/pip
	$(INSTALL) .
	@touch $@

# The tools of one extra in pyproject.toml.
.venv/.with-%: pyproject.toml | .venv/.built
	$(INSTALL) '.[$*]'
	@touch $@

wheel: .venv/.with-wheel
	$(BIN)/python native/wheel/build.py dist

test: build .venv/.with-test
	$(PYTEST) $(ARGS)

test-all: build .venv/.with-test
	$(PYTEST) -m '' $(ARGS)

lint: build .venv/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/lint-imports --no-cache .ci/cycles.toml
	$(BIN)/python .ci/check_layers.py native
	@$(DENO) lint --quiet $(JS_FILES)
	@$(DENO) fmt --quiet --check $(JS_FILES)
	@$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir build/lint . \
		--config-settings=build-dir=build/lint --config-settings=cmake.define.FORKTAIL_WERROR=ON

format: .venv/.with-lint
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .
	@$(DENO) fmt --quiet $(JS_FILES)
	@$(BIN)/clang-format -i $(C_FILES)

bench: forget-tables bench-heap bench-attach bench-growth bench-cpu bench-traces bench-tracepoints bench-pages bench-exports \
	bench-stacks bench-symbols bench-relay bench-verdicts bench-real_leaks bench-errors bench-python_heap \
	bench-python_cpu bench-locks bench-rotation bench-targets

forget-tables:
	rm -rf build/tables

bench-pages bench-relay bench-verdicts: .venv/.with-test
bench-python_cpu: .venv/.with-spy

bench-%: build
	$(BIN)/python benchmarks/$*.py $(ARGS)

fuzz: build .venv/.with-fuzz
	$(BIN)/python fuzz/run.py $(ARGS)

clean:
	rm -rf .venv build dist
