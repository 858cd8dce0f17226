"""Compile a kernel so that it calls its own copies of its parts, and nobody else's.

numba copies each part into every caller, and optimises it again there, so the copies differ in
which products and sums they fuse. They share one name, and all callers get the copy that was loaded
first. That is the part's own in a process that compiles, and some kernel's in one that reads the
cache. The last bits would then differ, and with them all the draws of a seed.
"""

from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _SealedLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        # Only now, since LLVM inlines a private function more eagerly, and so takes longer.
        for function in self.get_defined_functions():
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal


class SealingCompiler(Compiler):
    """For numba's `pipeline_class`."""

    def compile_extra(self, func: Any) -> Any:
        self.state.library = _SealedLibrary(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)
