PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
HAS_GPU := $(shell nvidia-smi -L >/dev/null 2>&1 && echo yes)

.PHONY: run demo test gpu-check

run: .venv/runtime.installed $(if $(HAS_GPU),.venv/gpu.installed)
	$(BIN)/python -m realtime.run --source phantom

demo: .venv/demo.installed $(if $(HAS_GPU),.venv/gpu.installed)
	$(BIN)/python -m demo

test: .venv/extras.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

gpu-check: $(if $(HAS_GPU),.venv/gpu.installed .venv/checks.installed)
	$(if $(HAS_GPU),,$(error nvidia-smi finds no GPU, so there is nothing to check; `make test` needs none))
	@$(BIN)/python -m benchmarks.gpu $(if $(SOURCE),--source "$$SOURCE")

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/runtime.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	touch $@

.venv/gpu.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[gpu]'
	$(BIN)/pip install --editable '.[tensorrt]' || echo 'TensorRT did not install; the cuda backend works without it'
	touch $@

.venv/demo.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[demo]'
	touch $@ .venv/runtime.installed

.venv/checks.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[train,dev]'
	touch $@

.venv/extras.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[train,demo,dicom-sr,tensorrt-rtx,dev]'
	touch $@ .venv/runtime.installed .venv/demo.installed .venv/checks.installed
