PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint install-check models benchmarks fuzz

demo: $(VENV)/.with-base
	$(BIN)/bitsleuth identify examples/files
	$(BIN)/bitsleuth identify examples/cryptogram.txt
	$(BIN)/bitsleuth identify --map examples/firmware.img
	$(BIN)/bitsleuth audit oracle --target gsw-no-mod-q || test $$? = 1
	$(BIN)/bitsleuth triage examples/office.pcap -s examples/signatures.ndb || test $$? = 1

# Each worker has a core, so BLAS's own threads would only wait for each other.
test: $(VENV)/.with-test
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.with-test $(VENV)/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install-check:
	PYTHON=$(PYTHON) bash tests/install_check.sh

models: $(VENV)/.with-train
	$(BIN)/python -m training

benchmarks: $(VENV)/.with-test $(VENV)/.with-peers
	$(BIN)/python -m benchmarks

fuzz: $(VENV)/.with-fuzz
	$(BIN)/python -m fuzz

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.with-base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@
