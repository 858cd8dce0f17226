"""A kernel's result must not depend on which copy of a shared part was loaded first."""

import numba
import pytest
from llvmlite.binding import Linkage
from numba.extending import intrinsic

from nigdm_pymc.compiled.jit import Entry, step


@intrinsic
def never_inlined(_context):
    """As LLVM decides for a large part."""
    return numba.void(), lambda _c, builder, _s, _a: builder.function.attributes.add("noinline")


@step
def part(x):
    never_inlined()
    return x * x + 1


@pytest.mark.parametrize("caller", ["numba", "c"])
def test_a_kernel_shares_no_function_with_another(caller, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    entry, signature = Entry(lambda x: 2 * part(x)), numba.float64(numba.float64)
    if caller == "c":
        function, library = (compiled := entry.for_c(signature)).ctypes, compiled._library
    else:
        library = (function := entry.for_numba(signature)).overloads[signature.args].library
    assert function(3.0) == 20
    linkages = {x.name: x.linkage for x in library.get_defined_functions()}
    assert [kind for name, kind in linkages.items() if "4part" in name] == [Linkage.internal]
    assert set(linkages.values()) == {Linkage.external, Linkage.internal}
