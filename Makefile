# Each target does its own set-up. PYTHON names another interpreter: make test PYTHON=python3.12
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
ON_POSTGRES ?= tests/store tests/flows tests/end_to_end
STEPS ?= 20000

# Tests start the command many times, and without cached bytecode each start compiles the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-agents test-browser test-deployed test-long test-postgres test-install test-promises lint night chaos bench tmux confinement

install: $(READY)

demo: $(READY) tmux
	@$(BIN)/coordinator demo

test: $(READY) tmux
	$(BIN)/pytest -n 4 --dist worksteal -m 'not (agents or browser or long or opt_in or postgres)' $(ARGS)

test-long: $(READY) tmux
	$(BIN)/pytest -n 4 --dist worksteal -m 'long and not (agents or browser or opt_in or postgres)' $(ARGS)

test-browser: $(READY) tmux
	@scripts/need chromium chromium
	$(BIN)/pytest -n 2 --dist worksteal -m browser $(ARGS)

test-postgres: $(READY) tmux
	TEST_DATABASE=postgresql $(BIN)/pytest -n 4 --dist worksteal $(ON_POSTGRES) $(ARGS)

test-install: $(READY) tmux
	$(BIN)/pytest -m opt_in tests/install/test_install.py $(ARGS)

# As root, on Debian. What has to be fetched is fetched first, as the real agent gets no network.
test-deployed: $(READY) tmux confinement
	@scripts/need podman podman runc runc debootstrap debootstrap catatonit catatonit socat socat ip iproute2 \
		ssh openssh-client sshd openssh-server npm npm
	$(BIN)/python -m tests.deployed.booted
	scripts/with-agents $(BIN)/pytest -m opt_in tests/deployed/test_systemd.py $(ARGS)
	$(BIN)/pytest -m opt_in tests/deployed/test_image.py $(ARGS)

test-agents: $(READY) tmux confinement
	scripts/test-agents $(ARGS)

test-promises: $(READY)
	STEPS=$(STEPS) $(BIN)/pytest -n auto tests/state_machine $(ARGS)

night: $(READY) tmux confinement
	$(BIN)/python -m tests.night $(ARGS)

chaos: $(READY) tmux
	$(BIN)/python -m tests.chaos $(ARGS)

bench: $(READY) tmux confinement
	@scripts/need wrk wrk
	$(BIN)/python -m tests.bench $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

tmux:
	@scripts/need tmux tmux git git

# What a confined agent needs to open a pull request. macOS brings its own confinement.
confinement:
	@[ "$$(uname)" = Darwin ] || scripts/need bwrap bubblewrap
	@scripts/need gh gh

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON.")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/need - python3-venv
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev,postgres]'
	@touch $@
