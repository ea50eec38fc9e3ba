PYTHON ?= python
BIN := .venv/bin

# The tests run a second time with Numba's bounds checks on, but for these, which reach no compiled code that the rest
# miss. tests/all_compiled.py fails that pass if it leaves out a compiled function.
UNCHECKED := project released/test_stored_files.py rom/test_cli.py rom/test_model.py env/test_gymnasium_tools.py \
	$(addprefix agents/,advice baselines evaluation reporting runs sb3 surrogate/test_agent.py)

.PHONY: run test test-checked lint types bench results

run: .venv/train.stamp
	$(BIN)/python train.py $(ARGS)

test: lint types
	$(BIN)/pytest -q -n 2 --dist loadgroup
	$(MAKE) test-checked

test-checked: .venv/test.stamp
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q -p all_compiled $(addprefix --ignore=tests/,$(UNCHECKED))

lint: .venv/test.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy cannot follow the mapping of agents/ and rom/ into the package, so it reads a copy of the installed layout.
types: .venv/test.stamp
	stage=$$(mktemp -d) && trap 'rm -rf "$$stage"' EXIT && \
	cp -r incentive_env train.py "$$stage" && cp -r agents rom "$$stage/incentive_env" && cd "$$stage" && \
	"$(CURDIR)/$(BIN)/mypy" --config-file "$(CURDIR)/pyproject.toml" --cache-dir "$(CURDIR)/.mypy_cache" incentive_env train.py

bench: .venv/test.stamp
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/contracts.py
	$(BIN)/python benchmarks/runs.py
	$(BIN)/python benchmarks/quality.py
	$(BIN)/python benchmarks/ppo_share.py

# It goes on with the run in this folder, if there is one. Delete the folder to measure afresh.
RESULTS ?= runs/results

results: .venv/train.stamp
	$(BIN)/python train.py --config benchmarks/results.toml --out $(RESULTS) $(if $(wildcard $(RESULTS)/run.json),--resume) $(ARGS)
	$(BIN)/python benchmarks/results_page.py $(RESULTS) docs/results.md

include plugins.mk

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/train.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q -c constraints.txt -e ".[train]"
	touch $@

.venv/test.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q -c constraints.txt -e ".[train,multiagent,ray,offline,test]"
	touch $@ .venv/train.stamp
