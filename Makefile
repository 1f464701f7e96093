PYTHON ?= python3
export PYTHON
# The tests start hundreds of Python processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

BIN := .venv/bin
NODE_BIN := node_modules/.bin
COMPOSE ?= docker compose

.PHONY: help demo install check test lint format tools node-tools plc-simulators chaos soak bench deploy constraints
.NOTPARALLEL:

help: ## List these targets
	@sed -n 's/^\([a-z]*\):.*## /\1 /p' Makefile | awk '{ printf "make %-12s", $$1; $$1 = ""; print }'

demo: install ## Install what is missing, then run the demo plant until Ctrl-C
	@exec $(BIN)/floorline up --demo

install: ## Install what is missing; the command is then .venv/bin/floorline
	@sh deploy/install-system.sh
	@sh deploy/install-python.sh

check: lint ## Run lint, types and the tests that need no server, in about a minute
	$(BIN)/pytest -n 2 --dist loadfile -m "not integration"

# The linters use one core, so what the tests need is installed meanwhile.
test: tools node-tools ## Install what is missing, then run lint, types and tests
	@$(MAKE) --no-print-directory lint & linting=$$!; \
	sh deploy/install-system.sh --tests && sh tests/connector/peers/install.sh && sh tests/tryton/install.sh && \
	sh tests/client/generator/install.sh; \
	installed=$$?; wait $$linting && exit $$installed
	$(BIN)/pytest -n 4 --dist loadfile --no-loadscope-reorder

lint: tools node-tools ## Check style, types and imports, in Python and JavaScript
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(NODE_BIN)/biome check --error-on-warnings
	$(BIN)/python -m tools.javascript.check_types

format: tools node-tools ## Format the code, and fix what ruff and Biome can
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(NODE_BIN)/biome check --write

tools:
	@sh deploy/install-system.sh
	@sh deploy/install-python.sh --dev

node-tools:
	@sh deploy/install-system.sh --node
	@sh deploy/install-node-tools.sh

plc-simulators: tools node-tools
	@sh tests/connector/peers/install.sh

chaos: plc-simulators ## Upgrade a busy plant, deal it faults, and check that nothing is lost (SEED=1 FAULTS=120 PACE=1)
	@sh tests/bench/install.sh
	$(BIN)/python -m tests.chaos.run --seed $(or $(SEED),1) --faults $(or $(FAULTS),120) --pace $(or $(PACE),1)

soak: plc-simulators ## Run a busy plant, and check that memory, connections and latency stay flat (MINUTES=45)
	$(BIN)/python -m tests.chaos.soak --seed $(or $(SEED),1) --minutes $(or $(MINUTES),45)

bench: install ## Measure Floorline beside its peers, in over half an hour (ONLY="events rows" BRIEF=1)
	@sh tests/bench/install.sh
	$(BIN)/python -m tests.bench.run $(if $(BRIEF),--brief) $(ONLY)

deploy: ## Make passwords and certificates once (NAMES="host address…"), then start with Docker Compose
	@PYTHONPATH=libs/cli $(PYTHON) -m floorline_cli.deployment $(NAMES)
	$(COMPOSE) build escalations-api
	$(COMPOSE) up --detach --no-build --wait
	@$(COMPOSE) exec -T escalations-api floorline create-company --first "My company"

constraints: ## Pin the newest version of every Python package
	@venv=$$(mktemp -d) && trap 'rm -rf "$$venv"' EXIT && $(PYTHON) -m venv "$$venv" && \
	"$$venv/bin/pip" install --quiet --editable ".[dev]" && \
	{ head -1 deploy/constraints.txt; "$$venv/bin/pip" freeze --exclude-editable; } >"$$venv/pins" && \
	cp "$$venv/pins" deploy/constraints.txt
