"""An `entry` and all that it calls are optimised together, once.

Left to itself, Numba optimises each function and makes machine code of it, and then does both again in every caller.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from llvmlite import binding
from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.core.untyped_passes import ReconstructSSA
from numba.extending import lower_builtin

from incentive_env.support.compiler.loops import UseOurRange

Function = TypeVar("Function", bound=Callable[..., Any])

INLINED: list[Callable[..., Any]] = []  # for the test that each is run under bounds checks


class _Unoptimised(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _Part(_Unoptimised):
    """Code that is only ever linked into other code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Whole(_Unoptimised):
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr":
                function.linkage = "internal"
        options = binding.create_pipeline_tuning_options(speed_level=2)
        # Our loops are short, or work on lanes already. These would only slow them, and take long to do it.
        options.loop_unrolling = options.loop_vectorization = options.loop_interleaving = False
        builder = binding.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _PartCompiler(compiler.Compiler):
    library_class: type[JITCodeLibrary] = _Part

    def define_pipelines(self) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        [passes] = super().define_pipelines()
        passes.add_pass_after(UseOurRange, ReconstructSSA)
        passes.finalize()
        return [passes]


class EntryCompiler(_PartCompiler):
    library_class = _Whole


def inlined(function: Function) -> Function:
    """Let an `entry`, or another such function, call this one. To Python it stays a plain function."""

    @cache
    def compiled(argument_types: tuple[Any, ...]) -> Any:
        flags = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.forceinline = True
        flags.nrt, flags.error_model = False, "numpy"
        typing, target = cpu_target.typing_context, cpu_target.target_context
        return compiler.compile_extra(typing, target, function, argument_types, None, flags, {}, None, _PartCompiler)

    class Call(AbstractTemplate):
        key = function

        def generic(self, arguments: Any, _: Any) -> Any:
            return compiled(tuple(map(types.unliteral, arguments))).signature

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = compiled(signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, values)

    infer_global(function, types.Function(Call))
    INLINED.append(function)
    return function
