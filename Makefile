PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet -c constraints.txt

.PHONY: demo test quick lint docs installs fuzz benchmarl benchmarks

demo: .venv/.train
	$(BIN)/brica demo

test: .venv/.dev
	$(BIN)/pytest -n auto --dist worksteal

quick: .venv/.dev
	$(BIN)/pytest -n auto --dist worksteal -m "not slow"

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/mkdocs build --strict

installs: .venv/.dev
	.ci/installs

fuzz: .venv/.dev
	$(BIN)/pytest -n auto --hypothesis-profile long tests/brica_env/io/test_fuzz.py

# BenchMARL needs an older TorchRL than the other tests have.
benchmarl:
	$(PYTHON) -m venv .venv/benchmarl
	.venv/benchmarl/bin/pip install --quiet -e ".[benchmarl]" $$(grep '^torch==' constraints.txt) pytest hypothesis
	.venv/benchmarl/bin/pytest tests/agents/benchmarl_checks.py

benchmarks: .venv/.bench
	for name in interfaces training sampling backend_choice scaling ppo sb3 candidates experiment; do \
		$(BIN)/python benchmarks/$$name.py || exit 1; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One marker file for each extra that has been installed.
.venv/.train .venv/.dev .venv/.bench: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e ".[$*]"
	touch $@
