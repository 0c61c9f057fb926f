PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/pip install
HAS_GPU := $(shell nvidia-smi -L >/dev/null 2>&1 && echo yes)

.PHONY: run demo test types pytest install-check overfit-check gpu-check

run: .venv/runtime.installed $(if $(HAS_GPU),.venv/gpu.installed)
	$(BIN)/python -m realtime.run --source phantom

demo: .venv/demo.installed $(if $(HAS_GPU),.venv/gpu.installed)
	$(BIN)/python -m demo

test: .venv/extras.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	@$(MAKE) --no-print-directory --jobs 2 types pytest

types: .venv/extras.installed
	$(BIN)/mypy

pytest: .venv/extras.installed
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

install-check: .venv/extras.installed
	$(BIN)/pytest --install tests/test_install.py

overfit-check: .venv/extras.installed
	$(BIN)/pytest --overfit -s tests/gpu/test_gpu_paper_size.py

gpu-check: $(if $(HAS_GPU),.venv/gpu.installed .venv/checks.installed)
	$(if $(HAS_GPU),,$(error nvidia-smi finds no GPU, so there is nothing to check; `make test` needs none))
	@$(BIN)/python -m benchmarks.gpu $(if $(SOURCE),--source "$$SOURCE")

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/runtime.installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

.venv/gpu.installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable '.[gpu]'
	$(INSTALL) --editable '.[tensorrt]' || echo 'TensorRT did not install; the cuda backend works without it'
	touch $@

.venv/demo.installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable '.[demo]'
	touch $@ .venv/runtime.installed

.venv/checks.installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable '.[train,dev]'
	touch $@

.venv/extras.installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable '.[train,demo,dicom-sr,tensorrt-rtx,dev]'
	touch $@ .venv/runtime.installed .venv/demo.installed .venv/checks.installed
