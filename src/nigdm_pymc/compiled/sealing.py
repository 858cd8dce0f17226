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


class _PartLibrary(JITCodeLibrary):
    """Only the callers' copies of a part are run, so only they are optimised and assembled."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()  # what callers copy
        for own in self.get_defined_functions():
            if own.linkage in (Linkage.external, Linkage.linkonce_odr):
                self._shared_module.get_function(own.name).linkage = Linkage.linkonce_odr
                own.linkage = Linkage.available_externally


class SealingCompiler(Compiler):
    """For numba's `pipeline_class`."""

    library: type[JITCodeLibrary] = _SealedLibrary

    def compile_extra(self, func: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


class PartCompiler(SealingCompiler):
    """The same for a part of a kernel."""

    library = _PartLibrary
