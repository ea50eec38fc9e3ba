"""How functions are compiled, cached and checked."""

import importlib
import sys
from collections import namedtuple

import numba
import numpy as np
import pytest
from numba.core import caching

from incentive_env.support.compiler import cache

SOURCES = {
    "constants": "FACTOR = 2\n",
    "callee": """
from incentive_env.support.compiler.jit import jit
from sample.constants import FACTOR

@jit
def scaled(value):
    return FACTOR * value
""",
    "caller": """
from incentive_env.support.compiler.entry import entry, inlined
from incentive_env.support.compiler.jit import jit
from sample import (
    callee,
)

@jit
def by_jit(values, index):
    return callee.scaled(values[index])

@entry
def by_entry(values, index):
    return callee.scaled(values[index])

@entry
def first_of_first(arrays):
    return arrays[0][0]

@inlined
def weighted_sum(rows, weights, first):
    total = 0.0
    for row in range(first, len(rows)):
        for column in range(rows.shape[1]):
            total += rows[row, column] * weights.values[column] * weights.factor
    return total if weights.counts else 0.0

@entry
def sum_into(job, page):
    job.found[page] = weighted_sum(job.pages[page], job.weights, job.first)
""",
}
# Reading past the end of these three stays inside the array that they are cut from.
VALUES = np.arange(10.0)[:3]

Weights = namedtuple("Weights", "values factor counts")
Job = namedtuple("Job", "weights pages first found")

either_kind = pytest.mark.parametrize("name", ["by_jit", "by_entry"])


@pytest.fixture
def package(tmp_path):
    (tmp_path / "sample").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / "sample" / f"{name}.py").write_text(source)
    return tmp_path / "sample"


@pytest.fixture
def start(package, monkeypatch):
    """Imports the sample package afresh, as a new process would, under the given NUMBA_ variables."""

    def forget():
        cache._sources.cache_clear()
        for name in ["sample", *(f"sample.{name}" for name in SOURCES)]:
            sys.modules.pop(name, None)

    def start(**variables):
        forget()
        for name, value in ({"BOUNDSCHECK": 0, "CACHE_DIR": package / "cache"} | variables).items():
            patch.setenv(f"NUMBA_{name}", str(value))
        numba.config.reload_config()
        return importlib.import_module("sample.caller")

    with monkeypatch.context() as patch:
        patch.syspath_prepend(package.parent)
        patch.setattr(sys, "dont_write_bytecode", True)
        yield start
    forget()
    numba.config.reload_config()


def test_a_second_start_loads_what_the_first_compiled(start):
    for hits in (0, 1):
        compiled = start().by_jit
        assert compiled(VALUES, 2) == 4
        assert compiled.stats.cache_hits.total() == hits


@either_kind
def test_an_edit_to_a_callee_or_a_constant_in_another_file_is_noticed(start, package, name):
    assert getattr(start(), name)(VALUES, 2) == 4
    (package / "callee.py").write_text(SOURCES["callee"].replace("* value", "* value + 1"))
    assert getattr(start(), name)(VALUES, 2) == 5
    (package / "constants.py").write_text("FACTOR = 3\n")
    assert getattr(start(), name)(VALUES, 2) == 7


@either_kind
def test_bounds_checks_catch_what_the_cached_code_lets_through(start, name):
    assert getattr(start(), name)(VALUES, 5) == 10
    with pytest.raises(IndexError):
        getattr(start(BOUNDSCHECK=1), name)(VALUES, 5)
    assert getattr(start(), name)(VALUES, 5) == 10


@pytest.mark.parametrize("suffix", ["nbi", "nbc"], ids=["index", "data"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.99])
def test_a_cache_file_that_was_cut_off_is_compiled_again_and_mended(start, package, suffix, kept):
    start().by_jit(VALUES, 2)
    files = list(package.rglob(f"*.{suffix}"))
    assert len(files) == 2
    for file in files:
        file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    test_a_second_start_loads_what_the_first_compiled(start)


def test_a_function_compiles_where_no_cache_folder_is_writable(start, monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    compiled = start().by_jit
    assert compiled(VALUES, 2) == 4
    assert compiled.stats.cache_path is None


def test_with_compiling_turned_off_the_error_names_the_variable(start):
    sample = start(DISABLE_JIT=1)
    assert sample.by_jit(VALUES, 2) == 4
    with pytest.raises(RuntimeError, match="unset NUMBA_DISABLE_JIT"):
        sample.by_entry(VALUES, 2)


def test_an_entry_refuses_another_kind_of_array_than_the_first_calls(start):
    others = [VALUES.astype(dtype) for dtype in (np.int64, np.float32, np.complex64, VALUES.dtype.newbyteorder())]
    others += [np.arange(6.0)[::2], VALUES[None], np.zeros([1] * 32), np.array(1.0), list(VALUES), None]
    for _ in ("compiled", "loaded"):
        sample = start()
        assert sample.by_entry(VALUES, 2) == 4
        for other in others:
            with pytest.raises(TypeError, match=r"compiled for an array\(float64, 1d, C\)"):
                sample.by_entry(other, 0)
        assert sample.by_entry(VALUES + 1, 2) == 6


def test_an_entry_reads_and_writes_named_tuples_as_python_would(start):
    sample, pages = start(), np.arange(24, dtype=np.int32).reshape(2, 4, 3)
    for first, counts in [(0, True), (3, True), (4, True), (9, True), (0, False)]:
        job = Job(Weights(VALUES, 0.5, counts), pages, first, np.zeros(2, np.float32))
        sample.sum_into(job, 1)
        assert job.found.tolist() == [0, (pages[1, first:] @ VALUES).sum() * 0.5 * counts]
        assert job.found[1] == sample.weighted_sum(pages[1], job.weights, first)


@pytest.mark.parametrize("page", [-1, 2])
def test_bounds_checks_catch_a_negative_index_too(start, page):
    job = Job(Weights(VALUES, 1.0, True), np.zeros((2, 4, 3)), 0, np.zeros(2))
    with pytest.raises(IndexError):
        start(BOUNDSCHECK=1).sum_into(job, page)


def test_an_entry_refuses_to_be_compiled_for_an_array_with_gaps(start):
    with pytest.raises(TypeError, match="C-ordered arrays only"):
        start().sum_into(Job(Weights(VALUES[::2], 1.0, True), np.zeros((2, 4, 2)), 0, np.zeros(2)), 0)


def test_a_checked_entry_also_refuses_other_numbers_and_tuples(start):
    sample = start(BOUNDSCHECK=1)
    assert sample.by_entry(VALUES, 2) == sample.by_entry(VALUES.copy(), np.int64(2)) == 4
    assert sample.first_of_first((VALUES + 1, 0)) == 1
    for other in (VALUES.astype(np.int64), VALUES.astype(np.float32), np.arange(6.0)[::2], VALUES[None]):
        with pytest.raises(TypeError, match="by_entry was compiled for"):
            sample.by_entry(other, 2)
        with pytest.raises(TypeError, match="first_of_first was compiled for"):
            sample.first_of_first((other, 0))
    with pytest.raises(TypeError, match="float64"):
        sample.by_entry(VALUES, 1.5)
