# Two more virtual environments, whose versions clash with constraints.txt: one has the oldest version of each package
# that pyproject.toml allows, and one has the other RL libraries.

.PHONY: test-plugins test-oldest test-libraries

test-plugins: test-oldest test-libraries

test-oldest: .venv-oldest/installed.stamp
	.venv-oldest/bin/pytest -q -n 2 --dist loadgroup
	.venv-oldest/bin/pytest -q tests/plugins/test_offline.py tests/plugins/test_released_datasets.py

test-libraries: .venv-libraries/installed.stamp
	.venv-libraries/bin/pytest -q tests/env tests/plugins

# Torch and the test tools keep their pins. An old torch would be a download of several GB.
.venv-oldest/installed.stamp: tests/plugins/oldest.py pyproject.toml constraints.txt
	test -x $(@D)/bin/python || $(PYTHON) -m venv $(@D)
	$(@D)/bin/python $< > $(@D)/constraints.txt
	grep -E '^(torch|build|hypothesis|mypy|pytest|pytest-xdist|ruff)==' constraints.txt >> $(@D)/constraints.txt
	$(@D)/bin/pip install -q -c $(@D)/constraints.txt -e ".[train,multiagent,ray,offline,test]"
	touch $@

# Every pin holds, torch's above all, but Gymnasium's and the two that Tianshou needs lower.
.venv-libraries/installed.stamp: tests/plugins/libraries.txt pyproject.toml constraints.txt
	test -x $(@D)/bin/python || $(PYTHON) -m venv $(@D)
	grep -Ev '^(gymnasium|pandas|filelock)==' constraints.txt > $(@D)/constraints.txt
	$(@D)/bin/pip install -q -c $(@D)/constraints.txt -r $< -e .
	touch $@
