# `make reproduce` reruns the paper; `make test` checks the project. Each installs what it needs.

PYTHON ?= python3
SCALE ?= laptop
# SEEDS=5 reruns and judges five seeds afresh. The default reruns the first.
SEEDS ?=
# TASK_DATA=folder names BabyLM's evaluation_data, and GLUE=true finetunes on its GLUE tasks too.
TASK_DATA ?=
GLUE ?=
# The stored numbers are from CPUs, and a GPU draws other random numbers.
DEVICE ?= $(if $(filter paper,$(SCALE)),,cpu)
# TORCH names one of PyTorch's builds: cpu is the small one, and cu126 runs on older GPUs.
TORCH ?=

VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed$(TORCH)
PYTEST := OMP_NUM_THREADS=1 TREEBIAS_DEVICE=cpu $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder
NBVAL := --nbval --nbval-current-env --nbval-cell-timeout 900
# The lessons train five laptop models, and the students' copies stop at their first blank.
LESSONS := notebooks/classroom/solutions
NOT_QUICK := --ignore $(LESSONS) --ignore-glob "notebooks/classroom/[0-9]*"

.PHONY: reproduce book test test-slow test-all test-gpu lab classroom models install corpora lock

reproduce: corpora
	$(BIN)/treebias run --scale $(SCALE) $(if $(DEVICE),--device $(DEVICE)) $(if $(SEEDS),-p seeds "$(SEEDS)") \
		$(if $(TASK_DATA),-p task_data "$(TASK_DATA)") $(if $(GLUE),-p glue "$(GLUE)")

test: corpora
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(PYTEST) -m "not slow" $(NBVAL) notebooks tests $(NOT_QUICK)

test-slow: corpora
	$(PYTEST) $(NBVAL) $(LESSONS)
	$(PYTEST) -m slow

test-all: test test-slow

# Holds a GPU to the CPU's numbers, and times a step at the paper's size.
test-gpu: install
	TREEBIAS_TEST_DEVICE=cuda $(BIN)/pytest tests/gpu
	TREEBIAS_DEVICE=cuda $(BIN)/python tests/benchmarks/paper_step.py

book: install
	$(BIN)/python -m treebias.run.book

lab: install
	$(BIN)/treebias lab

# Executes the solutions and the explorer, and writes the students' copies.
classroom: corpora
	$(BIN)/python -m treebias.classroom.handouts

# Trains the two models in data/models again.
models: install
	TREEBIAS_DEVICE=cpu $(BIN)/python -m treebias.pretraining.shipped

corpora: install
	$(BIN)/treebias data --all

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(None if (3, 11) <= sys.version_info < (3, 15) else \
	"treebias needs Python 3.11 to 3.14, and this is %d.%d. " % sys.version_info[:2] + \
	"Name another, as in: make PYTHON=python3.11")'
	@$(PYTHON) -c 'import platform, sys; release, _, chip = platform.mac_ver(); \
	sys.exit(None if not release or (chip == "arm64" and int(release.split(".")[0]) >= 14) else \
	"The tested PyTorch has no build for Intel Macs, or for macOS before 14.")'
	@echo "Installing into $(VENV). Downloads: about 450 MB with PyTorch's CPU build, and 37 MB of corpora."
	@echo "On Linux, PyTorch's default build adds about 3 GB of CUDA; TORCH=cpu avoids that."
	$(PYTHON) -m venv $(VENV)
ifneq ($(TORCH),)
	$(BIN)/python -m pip uninstall --quiet --yes torch
	$(BIN)/python -m pip install $(if $(filter cpu,$(TORCH)),--no-deps) "$$(grep ^torch== requirements.lock)" \
		--index-url https://download.pytorch.org/whl/$(TORCH)
endif
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable ".[dev]"
	$(if $(TORCH),rm -f $(VENV)/installed*)
	touch $@ $(VENV)/installed

# Records the versions in $(VENV) as the tested ones, without what belongs to one build of torch.
lock:
	{ echo "# The tested versions, as pip constraints. Written by \`make lock\`."; \
	$(BIN)/python -m pip list --format freeze --exclude treebias --exclude pip \
	| sed 's/+.*//' | grep -Eiv '^(nvidia-|cuda-|triton)'; } > requirements.lock
