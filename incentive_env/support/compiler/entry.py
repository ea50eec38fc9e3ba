"""How the market's functions are compiled and called."""

from collections.abc import Callable
from typing import Any, cast

import numba
from numba._dispatcher import compute_fingerprint

from incentive_env.support.compiler.arguments import bare
from incentive_env.support.compiler.inlining import EntryCompiler, Function, inlined
from incentive_env.support.compiler.jit import jit

__all__ = ["entry", "inlined"]


def entry(function: Function) -> Function:
    """Compile, on its first call, a function that Python calls, always with arguments of the same types.

    Later calls go straight to the machine code: working out the types of a `Markets` takes longer than a step does.
    It refuses an array of another dtype, layout or dimension than the first call's. Numbers, and the arrays inside a
    tuple, are checked only with NUMBA_BOUNDSCHECK=1.

    Here and in `inlined` functions, arrays and named tuples are those of `bare_arrays`, and `range` takes no step.
    """
    # Nothing here allocates, so Numba need not count references.
    dispatcher = jit(function, pipeline_class=EntryCompiler, no_cfunc_wrapper=True, _nrt=False, error_model="numpy")
    machine_code = None

    def call(*arguments: Any) -> Any:
        nonlocal machine_code
        if machine_code is None:
            machine_code = _compile(dispatcher, arguments)
        return machine_code(*arguments)

    return cast(Function, call)


def _compile(dispatcher: Any, first_arguments: tuple[Any, ...]) -> Callable[..., Any]:
    if numba.config.DISABLE_JIT:
        raise RuntimeError("the market runs only as compiled code: unset NUMBA_DISABLE_JIT")
    first_types = tuple(map(numba.typeof, first_arguments))
    machine_code = dispatcher.compile(tuple(map(bare, first_types)))
    if not numba.config.BOUNDSCHECK:
        return machine_code
    first_fingerprint = compute_fingerprint(first_arguments)

    def checked(*arguments: Any) -> Any:
        # Equal fingerprints mean equal types, and are far quicker to work out.
        if compute_fingerprint(arguments) != first_fingerprint:
            types = tuple(map(numba.typeof, arguments))
            if types != first_types:
                raise TypeError(f"{dispatcher.__name__} was compiled for {first_types}, and then given {types}")
        return machine_code(*arguments)

    return checked
