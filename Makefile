# Each target makes .venv and installs what it needs.
PYTHON ?= python3
BIN := .venv/bin
PARALLEL := --numprocesses logical --maxprocesses 8 --dist worksteal
export PIP_DISABLE_PIP_VERSION_CHECK := 1
export PIP_ROOT_USER_ACTION := ignore

.PHONY: demo test test-cluster test-engines test-bounds test-wheel lint \
	bench coverage-study figures

demo: .venv/has-package
	@$(BIN)/fmeasure score examples/digits.csv --pred naive_bayes

test: .venv/has-test
	$(BIN)/pytest -q $(PARALLEL)

# Dask and Spark, on loopback. Spark needs Java 17 or later.
test-cluster: .venv/has-test .venv/has-engines
	$(BIN)/pytest -q tests/engines/test_dask.py tests/engines/test_spark.py

# torch, Lightning and transformers, and the HTML pages in the Chromium on PATH.
test-engines: .venv/has-test .venv/has-engines
	$(BIN)/pytest -q $(addprefix tests/engines/test_,torch.py metrics.py training.py browser.py)

# The tests again, with every kernel compiled afresh under Numba's bounds checks.
test-bounds: .venv/has-test
	cache=$$(mktemp -d) && trap 'rm -rf "$$cache"' EXIT && \
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR="$$cache" $(BIN)/pytest -q $(PARALLEL) -p numba

test-wheel: .venv/has-package
	bash .ci/installs $(BIN)/python

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Each dependency group peer-NAME-py3MINOR has a virtual environment of its own.
PEER_ENVIRONMENTS := $(shell sed -n 's/^peer-\([^ ]*\) = .*/\1/p' pyproject.toml)

bench: .venv/has-test .venv/has-bench $(PEER_ENVIRONMENTS:%=.venv/peers/%/installed)
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m benchmarks.run $(ONLY)

# A failure is not fatal: the benchmark reports that peer as skipped, and the next run retries.
.venv/peers/%/installed: .venv/has-package
	python3.$(lastword $(subst -py3, ,$*)) -m venv --clear --without-pip $(@D) && \
	$(BIN)/pip --python $(@D)/bin/python install -q --only-binary :all: --group peer-$* && \
	touch $@ || echo "Could not install $(@D); the benchmark will skip that peer." >&2

coverage-study: .venv/has-package
	$(BIN)/python -m studies.coverage
	$(BIN)/python -m studies.designs
	$(BIN)/python -m studies.alarms
	$(BIN)/python -m studies.thresholds

figures: .venv/has-test
	$(BIN)/python docs/figures/draw.py

.venv/has-package: pyproject.toml
	@echo "Installing into .venv ..." >&2
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install -q -e .
	@$(BIN)/python -m compileall -q src
	@touch $@

.venv/has-%: .venv/has-package
	$(BIN)/pip install -q -e ".[plot]" --group $*
	touch $@
