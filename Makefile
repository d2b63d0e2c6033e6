# Each target sets up the virtual environment that it needs, from pinned versions.
PYTHON ?= python3

.PHONY: demo quick test test-sqlite test-postgresql test-engines lint bench-sql pins clean

demo: .venv/ready
	@.venv/bin/linemon demo

PYTEST = .venv-dev/bin/pytest -m "not engines"
# These run a second time, with PostgreSQL as the store and fewer random histories. Any other test can too.
ON_BOTH = tests/monitor tests/end_to_end/test_captures.py tests/end_to_end/test_agreement.py tests/tui/test_snapshots.py tests/tui/test_actions.py
# All of those take up to ten minutes, so `make test` repeats the ones that lean most on the database.
CORE = tests/monitor/collect/test_collecting.py tests/monitor/delivery/test_delivery.py tests/monitor/store \
	tests/monitor/reconcile/test_identity.py tests/monitor/alerts/test_incidents.py \
	tests/monitor/server/test_metrics.py tests/monitor/pipeline/test_order.py \
	tests/monitor/pipeline/test_retention.py::test_expiry_changes_no_figure_version_past_lineage_or_past_report \
	tests/end_to_end/test_captures.py tests/end_to_end/test_agreement.py

# These start no server, and are done in seconds each.
FAST = tests/collectors/formats tests/collectors/framing tests/collectors/sql tests/monitor/config \
	tests/monitor/reconcile/test_gaps.py tests/monitor/reconcile/test_verdicts.py tests/end_to_end/test_captures.py \
	tests/project/test_docs.py tests/test_interface.py --ignore tests/collectors/formats/test_fuzz.py

quick: lint
	$(PYTEST) -q -n auto --maxprocesses 4 $(FAST)

# Side by side, as many tests mostly wait for a server.
test: .venv-dev/ready
	@$(MAKE) --no-print-directory --jobs 2 test-sqlite test-postgresql ON_BOTH="$(CORE)"

test-sqlite: .venv-dev/ready
	$(PYTEST) -n auto --maxprocesses 4 --dist loadfile

test-postgresql: .venv-dev/ready
	@report=$$(LINEMON_TEST_EXAMPLES=$${LINEMON_TEST_EXAMPLES:-1} $(PYTEST) -q --store postgresql $(ON_BOTH) 2>&1); \
	status=$$?; printf '\nOn PostgreSQL:\n%s\n' "$$report"; exit $$status

# Starts real engines, and takes minutes.
test-engines: .venv-dev/ready
	.venv-dev/bin/pytest -m engines

lint: .venv-dev/ready
	.venv-dev/bin/ruff check .
	.venv-dev/bin/ruff format --check .
	.venv-dev/bin/mypy
	.venv-dev/bin/lint-imports

bench-sql: .venv-dev/ready .venv-peers/ready
	.venv-dev/bin/python -m benchmarks.sql --peers .venv-peers/bin/python

# After a change to the dependencies in pyproject.toml. Needs uv.
PIN = uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate
pins:
	$(PIN) --extra test --extra lint --output-file requirements-dev.txt
	$(PIN) --constraint requirements-dev.txt --output-file requirements.txt

clean:
	rm -rf .venv .venv-dev .venv-peers .venv-spark

define environment
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "linemon needs Python 3.11 or later; name one with PYTHON=")'
	@echo "Setting up $(@D) ..." >&2
	@$(PYTHON) -m venv $(@D)
	@$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --requirement $< $(1)
	@touch $@
endef

.venv/ready: requirements.txt pyproject.toml
	$(call environment,--editable .)

.venv-dev/ready: requirements-dev.txt pyproject.toml
	$(call environment,--editable .)

.venv-spark/ready: tests/pyspark.txt
	$(call environment)

.venv-peers/ready: benchmarks/peers.txt
	$(call environment)
