# Every target sets up what it needs in $(VENV). With a ROS 2 installation sourced, that is used;
# otherwise ROS comes from the wheels in requirements/$(WHEELS).txt.
ifndef ROS_DISTRO
# The ROS wheels do not exist for the latest Python, so .python-version names the last that has them.
PYTHON ?= $(shell python$(file < .python-version) -c 'import sys; print(sys.executable)' 2>/dev/null || echo python3)
endif
PYTHON ?= python3
VENV ?= .venv
WHEELS ?= kilted
PINS ?= requirements/pins.txt

# The ROS wheels restart Python with their own library path, which must not pass between venvs.
unexport _ROS_WHEELS_BOOTSTRAP_COMPLETE
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet
KERNELS := $(wildcard pcsimp_ros/kernels/*.cpp pcsimp_ros/kernels/*/*.?pp)

.PHONY: setup demo test lint bench papers soak sanitize
setup: $(VENV)/.built

$(VENV)/.installed: $(wildcard requirements/*.txt) tools/build_messages.py
ifdef ROS_DISTRO
	$(PYTHON) -m venv --system-site-packages $(VENV)
	$(BIN)/python -c 'import numpy; print("numpy==" + numpy.__version__)' > $(VENV)/numpy.txt
	$(PIP) --upgrade pip
	$(PIP) -r requirements/tools.txt -c $(VENV)/numpy.txt
else
	$(PYTHON) -m venv $(VENV)
	$(PIP) -r requirements/tools.txt -r requirements/$(WHEELS).txt -c $(PINS)
	$(BIN)/python tools/build_messages.py
endif
	touch $(VENV)/COLCON_IGNORE $@

$(VENV)/.built: $(VENV)/.installed setup.py $(KERNELS)
	$(PIP) --no-build-isolation --no-deps --editable .
	touch $@

demo: setup
	$(BIN)/pcsimp demo $(if $(BAG),"$(BAG)") $(ARGS)

test: setup
	$(BIN)/python -m pytest $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(KERNELS)

$(VENV)/.peers: $(VENV)/.installed
	$(PIP) -r requirements/peers.txt
	touch $@

bench: setup $(VENV)/.peers
	$(BIN)/python -m benchmarks $(or $(ARGS),accuracy speed grids scaling registration ablation node commands map_time map_cpu)

papers: setup $(VENV)/.peers
	$(BIN)/python -m benchmarks hu zhang

soak: setup
	$(BIN)/python -m benchmarks soak

sanitize: setup
	tools/sanitize $(BIN)/python
