from numba.core import caching

from incentive_env.support.compiler.jit import jit


def double(value):
    return 2 * value


def test_a_function_compiles_where_no_cache_folder_is_writable(monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    compiled = jit(error_model="numpy")(double)
    assert compiled(21) == 42
    assert compiled.stats.cache_path is None
