PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

# Whatever starts Ray runs with no network but loopback, on machines that allow it.
LOOPBACK ?= $(shell tools/loopback true 2>/dev/null && echo tools/loopback)

.PHONY: demo test lint

demo: $(READY)
	$(LOOPBACK) $(BIN)/ice demo --output build/demo

test: $(READY)
	$(LOOPBACK) $(BIN)/pytest $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(READY): setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,fetch,grib]'
	touch $@
