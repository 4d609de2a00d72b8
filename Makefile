PYTHON ?= python3
VENV ?= .venv
# Tests on Slurm mostly wait, so more workers than cores pay. Each has a sandbox of its own.
TEST_WORKERS ?= 3
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)

C_SOURCES := $(wildcard daemon/swhen/*/*.c daemon/swhen/*/*/*.c)
INPUTS := setup.cfg setup.py $(C_SOURCES) $(wildcard daemon/swhen/*/*.h daemon/swhen/*/*/*.h)

.PHONY: demo test test-newest-slurm test-quick lint plugin api

## Forecasts over gRPC from a real daemon on a synthetic history. Needs no Slurm.
demo: $(VENV)/.installed
	@scripts/demo

## All tests. Installs Slurm where it may, and otherwise says what it skips.
test: $(VENV)/.installed-dev $(VENV)/snakemake
	@scripts/install-test-packages
	$(BIN)/pytest --numprocesses $(TEST_WORKERS) --dist loadfile $(PYTEST_ARGS)

## The core of the tests on Slurm, on the newest release that Debian has. Needs root.
test-newest-slurm: $(VENV)/.installed-dev
	scripts/test-newest-slurm $(BIN)/pytest --numprocesses $(TEST_WORKERS) --dist loadfile

## The tests that start no Slurm. Installs no system package, and says what it skips.
test-quick: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses auto --dist loadfile -m "not slurm" $(PYTEST_ARGS)

## Style, types, layers, and the C with every warning an error.
lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(CC) -fsyntax-only -Wall -Wextra -Werror $(C_SOURCES) \
		-isystem "$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("include"))')" \
		-isystem "$$($(BIN)/python -c 'import numpy; print(numpy.get_include())')"

## build/job_submit_swhen.so, for the Slurm on this machine.
plugin: $(VENV)/.installed
	$(BIN)/swhen build-plugin build

## The gRPC code, after a change in proto/.
api: $(VENV)/.installed-dev
	scripts/generate-api

$(VENV)/.installed: $(INPUTS)
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q daemon
	@touch $@

$(VENV)/.installed-dev: EXTRAS = test,lint,rtl
$(VENV)/.installed-%: EXTRAS ?= $*
$(VENV)/.installed-%: $(INPUTS)
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[$(EXTRAS)]'
	$(BIN)/python -m compileall -q daemon
	@touch $@ $(VENV)/.installed

# Apart from the rest: with its pandas in reach, sqlite-utils and XGBoost start half a second later.
$(VENV)/snakemake: | $(VENV)/.installed-dev
	$(BIN)/pip install --quiet --no-compile --target $@ snakemake snakemake-executor-plugin-slurm

-include fpga/fpga.mk examples/malleable.mk packaging/install.mk
