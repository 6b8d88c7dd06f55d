PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-deep test-long test-schedulers test-bi lint bench docs site

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "corehours needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	@# On every core, unlike pip. Like pip, it passes over files that do not compile.
	$(BIN)/python -W ignore -m compileall -qq -j 0 .venv/lib corehours assets pipelines schemas || true
	@touch $@

demo: install
	$(BIN)/corehours demo

# Needs nothing but Python.
test: install
	$(BIN)/python -m pytest -m "not deep" --numprocesses 2 --dist loadfile --no-loadscope-reorder

# The daemon, the browser, PostgreSQL, kills, installs and old stores. The daemon's tests mostly wait.
test-deep: install
	$(BIN)/python -m pytest -m "deep and not long" --numprocesses 3 --dist loadfile --no-loadscope-reorder

# More examples and longer histories than fit into CI's half hour.
test-long: install
	$(BIN)/python -m pytest -m long --numprocesses 3 --dist loadfile

# Starts real Slurm and Grid Engine servers, so it needs root and their packages: see docs/reference/collectors.md.
test-schedulers: install
	COREHOURS_TEST_SCHEDULERS=1 $(BIN)/python -m pytest --capture no tests/readers/collectors/test_real_servers.py

# Real BI tools read what corehours writes. Each tests/bi/NAME.txt lists one tool's packages, which are
# installed in an environment of their own, $(BI_TOOLS)/NAME. It also needs PostgreSQL and Chromium.
BI_TOOLS ?= .venv/bi
test-bi: install $(patsubst tests/bi/%.txt,$(BI_TOOLS)/%/installed,$(wildcard tests/bi/*.txt))
	COREHOURS_TEST_BI=$(abspath $(BI_TOOLS)) $(BIN)/python -m pytest tests/bi

$(BI_TOOLS)/%/installed: tests/bi/%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement $<
	@touch $@

lint: install site
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m benchmarks $(BENCH)

docs: install
	$(BIN)/python -m corehours.cli.reference

# The manual as a web site, in dist/manual. A broken link, or a page that `nav` lacks, fails the build.
site: install
	NO_MKDOCS_2_WARNING=1 $(BIN)/python -m mkdocs build
