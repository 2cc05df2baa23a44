PYTHON ?= python3
SUITES ?= suites.yaml
VENV ?= .venv

BIN := $(VENV)/bin
NATIVE_SOURCES := $(shell find cpp -type f)
BUILD_INPUTS := pyproject.toml CMakeLists.txt suites.yaml $(NATIVE_SOURCES)
# With a GPU and nvcc, the extra that brings CuPy for this toolkit.
CUPY := $(shell nvidia-smi -L >/dev/null 2>&1 && nvcc --version 2>/dev/null | \
          sed -n 's/.*release \([0-9]*\)\..*/,cuda\1/p')

.PHONY: run test lint format install reinstall clean

run: install
	$(BIN)/bench run $(SUITES) $(ARGS)

test: install
	$(BIN)/python -m pytest $(ARGS)

install: $(VENV)/.installed

# After a change of compilers or EXTRAS, which make cannot see.
reinstall:
	@rm -f $(VENV)/.installed
	@$(MAKE) --no-print-directory install

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# The build tools live in the environment, so that a rebuild compiles only what changed.
$(VENV)/.installed: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/pip install --quiet "scikit-build-core>=1.0" "nanobind>=3.0,<4" "numpy>=2.0" cmake ninja
	@echo "Compiling the kernels; the first time takes a few minutes."
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/pip install --quiet --no-build-isolation \
	  --config-settings=build-dir=build/dev --editable ".[test,lint$(CUPY)$(EXTRAS:%=,%)]"
	@# As pip does for an ordinary install; workers write no bytecode of their own.
	$(BIN)/python -m compileall -q runner
	@touch $@

FORMATTED := $(shell find cpp tests examples benchmarks -name '*.h' -o -name '*.cpp' -o -name '*.cu' -o \
               -name '*.cl' -o -name '*.hip')

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(FORMATTED)
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: install
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/clang-format -i $(FORMATTED)
	$(BIN)/bench schema >suites.schema.json

clean:
	rm -rf build $(VENV)
