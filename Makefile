PYTHON ?= python3
BIN := .venv/bin
# Benchmarks measure a real installation, beside the peers that pip has.
INSTALLED := build/installed/bin
# The default kind of editable install would add 20 ms to each of the tests' thousands of processes.
INSTALL := $(BIN)/pip install -q --no-compile --config-settings editable_mode=compat -e
PYTEST := $(BIN)/pytest -q -n $(or $(WORKERS),5) --dist worksteal
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-thorough test-pythons test-stack test-slurm lint bench bench-screen installed chaos screenshots clean

demo: .venv/.run
	$(BIN)/gputui demo

test: .venv/.test
	$(PYTEST) -m 'not thorough'

test-thorough: .venv/.test
	$(PYTEST) -m thorough

# These two need micromamba. Their environments are kept in ~/.cache/gputui-tests.
# A few tests for each thing that differs between Pythons, SQLites and versions of the dependencies.
EVERY_PYTHON = -m every_python $(shell grep -rl --include=*.py mark.every_python tests)
test-pythons: test-under-conda-newest test-under-lowest

test-under-%:
	folder=$$(bash tests/environment.sh $*) && \
	$$folder/bin/python -m pytest -q -n 3 $(EVERY_PYTHON)

test-stack:
	old=$$(bash tests/environment.sh old-torch) && folder=$$(bash tests/environment.sh stack) && \
	GPUTUI_TEST_CONDA=$$old $$folder/bin/python -m pytest -q -n 3 --dist worksteal tests/stack $(STACK)

# Needs root, slurm-wlm and iproute2. A test that would be skipped fails instead.
test-slurm: .venv/.test
	GPUTUI_REQUIRE_SLURM=1 bash tests/slurm/slurm_up.sh $(BIN)/pytest -q -n 3 tests/slurm

lint: .venv/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: installed
	$(INSTALLED)/python -m benchmarks.dispatch
	$(INSTALLED)/python -m benchmarks.by_hand
	$(INSTALLED)/python -m benchmarks.scale
	$(INSTALLED)/python -m benchmarks.sharing
	$(INSTALLED)/python -m benchmarks.metrics
	$(INSTALLED)/python -m benchmarks.reading
	$(INSTALLED)/python -m benchmarks.search
	$(INSTALLED)/python benchmarks/executor.py

bench-screen: installed
	$(INSTALLED)/python -m benchmarks.screen
	$(INSTALLED)/python -m benchmarks.hosts

installed:
	$(PYTHON) -m venv build/installed
	rm -rf build/lib
	$(INSTALLED)/pip install -q --upgrade pip
	$(INSTALLED)/pip install -q '.[test]' nvitop simple-gpu-scheduler

chaos: .venv/.test
	$(BIN)/python -m benchmarks.chaos $(CHAOS)

screenshots: .venv/.test
	$(BIN)/python -m screenshots.make

clean:
	rm -rf .venv build dist *.egg-info

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/.test .venv/.lint: .venv/.%: pyproject.toml | $(BIN)/pip
	$(INSTALL) '.[$*]'
	touch $@ .venv/.run
