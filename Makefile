PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= $(or $(shell command -v python$(PYTHON_VERSION)),python3)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: crawl setup services test test-sites lint bench docs lock

# The shell reads the URL from the environment, so that &, $ and quotes in it stay text.
crawl: export START_URL := $(value URL)
crawl: setup .venv/.browser
	@test -n "$$START_URL" || { echo "Usage: make crawl URL=https://example.com"; exit 2; }
	@$(BIN)/scrapy crawl site -a url="$$START_URL" $(ARGS)

setup: .venv/.installed

services: .venv/.browser .services/apps/react.js
	@command -v redis-server >/dev/null || tools/install-debian redis-server
	@command -v tinyproxy >/dev/null || tools/install-debian tinyproxy-bin
	@command -v microsocks >/dev/null || tools/install-debian microsocks
	@tools/install-mongodb

test: .venv/.installed-dev services
	$(BIN)/pytest -n 4 --dist loadgroup $(ARGS)

test-sites: .venv/.installed-dev .venv/.browser
	$(BIN)/python -m tests.sites run $(BIN)/pytest tests/sites -n 3 --dist loadgroup $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: setup services .venv-peers/.installed
	tools/install-debian wget2 nginx-light python3.11-doc postgresql-doc-15 sqlite3-doc
	$(BIN)/python -m benchmarks $(ARGS)

docs: setup
	$(BIN)/python tools/options_page.py

lock: setup
	$(PIP) uv
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version $(PYTHON_VERSION) --no-annotate --extra reports \
		--custom-compile-command "make lock" pyproject.toml -o requirements.txt
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version $(PYTHON_VERSION) --no-annotate --all-extras \
		--custom-compile-command "make lock" -c requirements.txt pyproject.toml -o requirements-dev.txt

.venv/.installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "Python 3.14 or later is required: make PYTHON=/path/to/python3.14")'
	@echo "Setting up .venv"
	@$(PYTHON) -m venv .venv
	@$(PIP) -r requirements.txt -e .
	@touch $@

.venv/.browser: | .venv/.installed
	@tools/install-browser
	@touch $@

.services/apps/react.js: $(wildcard tests/apps/*)
	@command -v npm >/dev/null || tools/install-debian npm
	@mkdir -p .services/apps/source && cp tests/apps/* .services/apps/source
	cd .services/apps/source && npm install --silent --no-audit --no-fund && \
		npx esbuild react.jsx vue.js --bundle --minify --jsx=automatic --outdir=.. --log-level=warning

.venv/.installed-dev: .venv/.installed requirements-dev.txt
	$(PIP) -r requirements-dev.txt
	@touch $@

.venv-peers/.installed: benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	npm install --silent --no-audit --no-fund --prefix .venv-peers @crawlee/cheerio@3.18.4
	@touch $@
