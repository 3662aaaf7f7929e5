# Each target sets up .venv when it needs to. Pass settings as ARGS="name=value ...".
PYTHON ?= python3
DATA ?= ../shared/datasets
CORPUS ?= ../shared/corpus
BIN := .venv/bin

.PHONY: train sweep pretrain test lint bench

train: .venv/installed
	$(BIN)/loadahead train $(ARGS)

sweep: .venv/installed
	$(BIN)/loadahead train -m experiment=architectures $(ARGS)

pretrain: .venv/installed
	$(BIN)/python -m pipeline.cli.pretraining corpus=$(CORPUS) $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed .venv-peers/installed
	$(BIN)/python -m benchmarks --data $(DATA) $(ARGS)
ifndef ARGS
	$(BIN)/python -m benchmarks.commands
	$(BIN)/python -m benchmarks.overhead
	$(BIN)/python -m benchmarks.faults --data $(DATA)
	$(BIN)/python -m benchmarks.degradation --data $(DATA)
endif

.venv/installed: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	$(BIN)/python -m compileall -q pipeline
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

.venv-peers/installed: benchmarks/peers.txt .python-version
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement benchmarks/peers.txt
	touch $@
