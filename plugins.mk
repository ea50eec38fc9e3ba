# Other RL libraries, and older versions of Gymnasium. Their pins clash with constraints.txt, so each list of
# requirements in tests/plugins gets a virtual environment of its own.

.PHONY: test-plugins

test-plugins: .venv-oldest-gymnasium/installed.stamp .venv-libraries/installed.stamp
	.venv-oldest-gymnasium/bin/pytest -q tests/env
	.venv-libraries/bin/pytest -q tests/env tests/plugins

# Every pin holds, torch's above all, but Gymnasium's and the two that Tianshou needs lower.
.venv-%/installed.stamp: tests/plugins/%.txt pyproject.toml constraints.txt
	test -x $(@D)/bin/python || $(PYTHON) -m venv $(@D)
	grep -Ev '^(gymnasium|pandas|filelock)==' constraints.txt > $(@D)/constraints.txt
	$(@D)/bin/pip install -q -c $(@D)/constraints.txt -r $< -e .
	touch $@
