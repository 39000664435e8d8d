PYTHON ?= python3
BIN := .venv/bin
TORCH := .venv-torch/bin
INSTALL := pip install -qq --no-compile --constraint constraints.txt
PIP := $(BIN)/python -m $(INSTALL)
PACKAGES := schemas storage sources linking vision dataset pipeline evaluation review cli

.PHONY: install install-torch demo test test-slow test-train test-baselines test-image lint bench pins

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/dependencies: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[dev,dask,gcp,s3]' --config-settings editable_mode=strict
	$(BIN)/python -m compileall -qq -j 0 .venv/lib || true  # on all cores, where pip would use one
	rm -f .venv/modules
	touch $@

# A strict editable install links file by file, so it is redone when the list of files changes.
install: .venv/dependencies
	@find $(PACKAGES) -type f -not -path '*/__pycache__/*' | sort > .venv/modules.new
	@test -d build && cmp -s .venv/modules.new .venv/modules || \
		$(PIP) --no-deps --editable . --config-settings editable_mode=strict
	@mv .venv/modules.new .venv/modules

demo: install
	$(BIN)/oven demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m 'not slow'

test-slow: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m slow

# PyTorch stays out of the main environment.
install-torch:
	test -d .venv-torch || $(PYTHON) -m venv .venv-torch
	$(TORCH)/python -m $(INSTALL) '.[test,train,baselines]'

test-train: install-torch
	$(TORCH)/pytest tests/linking/test_training.py

test-baselines: install-torch
	$(TORCH)/pytest tests/evaluation/test_baselines.py tests/vision

test-image:
	PYTHON=$(PYTHON) tests/image_install.sh

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: install
	$(PIP) --editable '.[bench]' --config-settings editable_mode=strict
	$(BIN)/python -m benchmarks $(BENCH)

pins: install install-torch
	$(PIP) --editable '.[bench]' --config-settings editable_mode=strict
	for env in .venv .venv-torch; do $$env/bin/python -m pip freeze; done | \
		grep -E '^[A-Za-z0-9_.-]+==' | grep -v '^oven' | sed 's/+cpu$$//' | sort --unique --ignore-case > constraints.txt
