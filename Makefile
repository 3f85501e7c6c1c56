PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

# Whatever starts Ray runs with no network but loopback, on machines that allow it.
LOOPBACK ?= $(shell tools/loopback true 2>/dev/null && echo tools/loopback)

.PHONY: demo test test-cluster lint bench docs

demo: $(READY)
	$(LOOPBACK) $(BIN)/ice demo --output build/demo

test: $(READY)
	$(LOOPBACK) $(BIN)/pytest $(ARGS)

# It needs root on Debian or Ubuntu. A later -m in ARGS replaces this one.
test-cluster: .venv/horovod
	tools/test-slurm $(BIN)/pytest tests/cluster -m cluster $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/shellcheck .ci/run slurm/ice.sbatch tools/build-horovod tools/install-debian tools/loopback tools/test-slurm

bench: $(READY)
	$(INSTALL) '.[bench]'
	$(LOOPBACK) $(BIN)/python -m tools.bench $(ARGS)

docs: $(READY)
	$(BIN)/python -m tools.settings_reference >docs/settings.md

$(READY): setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) '.[dev,fetch,grib]'
	touch $@

.venv/horovod: $(READY)
	tools/install-debian slurmctld:slurm-wlm munged:munge cmake:cmake g++:g++ ip:iproute2
	tools/build-horovod $(BIN)/python
	touch $@
