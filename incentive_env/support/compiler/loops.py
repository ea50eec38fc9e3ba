"""`range`, as `entry` and `inlined` functions have it: one counter, which goes up by one.

Numba's own keeps two counters. In a loop of seven turns they can cost as much as its body.
"""

from typing import Any

from numba import types
from numba.core import cgutils, ir
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model


class _Counter(types.SimpleIteratorType):
    pass


_counter = _Counter("incentive_env.range", types.intp)


@register_model(_Counter)
class _CounterModel(models.StructModel):
    def __init__(self, manager: Any, counter: _Counter) -> None:
        super().__init__(manager, counter, [("next", types.EphemeralPointer(types.intp)), ("stop", types.intp)])


@intrinsic
def _range(_: Any, first: Any, second: Any = None) -> Any:
    ends = [first] if second is None else [first, second]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start, stop = values if len(ends) == 2 else (cgutils.intp_t(0), values[0])
        return cgutils.make_anonymous_struct(builder, [cgutils.alloca_once_value(builder, start), stop])

    if all(isinstance(end, types.Integer) for end in ends):
        return _counter(types.intp, types.none if second is None else types.intp), generate


@lower_builtin("getiter", _Counter)
def _start(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return values[0]


@lower_builtin("iternext", _Counter)
@iternext_impl(RefType.UNTRACKED)
def _count(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    counter, stop = cgutils.unpack_tuple(builder, values[0], 2)
    index = builder.load(counter)
    builder.store(builder.add(index, index.type(1), flags=["nsw"]), counter)
    result.set_valid(builder.icmp_signed("<", index, stop))
    result.yield_(index)


@register_pass(mutates_CFG=False, analysis_only=False)
class UseOurRange(FunctionPass):
    _name = "incentive_env_range"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                if isinstance(assignment.value, ir.Global) and assignment.value.value is range:
                    assignment.value = ir.Global("our_range", _range, assignment.loc)
        return True
