PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check --quiet --constraint constraints.txt
PYTEST := $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

.PHONY: run test test-slow test-long lint chaos simulate fuzz bench fixtures showreel reference pins

run: .venv/.runs
	@exec $(BIN)/human42 up $(ARGS)

test: .venv/.develops
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: .venv/.develops
	$(PYTEST) -m "slow and not alone and not long" $(ARGS)
	$(BIN)/pytest -m alone

test-long: .venv/.develops
	$(PYTEST) -m long $(ARGS)

lint: .venv/.develops
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	git ls-files -z | xargs -0 $(BIN)/detect-secrets-hook --no-verify $(SECRET_SCAN)

# None of these is a secret: a digest, an option, the path of a key file, the tests' password.
SECRET_SCAN := --exclude-secrets '^([0-9a-f]{40}|[0-9a-f]{64}|--.*|.*\.key|hunter2)$$'

chaos: .venv/.develops
	$(BIN)/python -m tests.chaos.run $(ARGS)

simulate: .venv/.develops
	$(BIN)/python -m tests.simulation.run $(ARGS)

fuzz: .venv/.develops
	@$(INSTALL) atheris==3.0.0
	$(BIN)/python -m tests.fuzzing.run $(ARGS)

bench: .venv/.develops
	$(BIN)/python -m benchmarks $(ARGS)

fixtures: .venv/.develops
	$(BIN)/python -m tests.recording.run $(ARGS)

showreel: .venv/.develops
	$(BIN)/python -m tests.support.showreel
	$(BIN)/python -m tests.support.recorded_scenes

reference: .venv/.develops
	$(BIN)/python -m human42.reference

pins:
	rm -rf .venv
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 15) or sys.exit("Human42 needs Python 3.11 to 3.14. Name one with: make PYTHON=python3.12 run")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/.runs: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	@echo "Installing Human42 and its libraries into .venv (about 150 MB)..."
	@$(INSTALL) --editable .
	@touch $@

.venv/.develops: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	@echo "Installing Human42 and its development tools into .venv (about 180 MB)..."
	@$(INSTALL) --editable ".[dev]"
	@touch $@ .venv/.runs
