"""How kernels are compiled, named for the cache and linked to each other."""

import ast
import functools
import hashlib
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import llvmlite.binding
import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.ccallback import CFunc
from numba.core.sigutils import normalize_signature
from numba.core.types.misc import unliteral
from numba.extending import intrinsic

from .cache import cached
from .sealing import PartCompiler, SealingCompiler

type Block = Any  # a NumPy record whose fields are arrays of BLOCK numbers

# Trials are worked on this many at a time, so that their intermediate results stay in cache.
BLOCK = 128
# Loops run over a multiple of this many trials, the widest vector, and so have no scalar remainder.
LANES = 8
# Fields that lay a power of two apart would compete for the same few places in the cache.
ROW = BLOCK + LANES

# "contract" allows fused multiply-add and nothing else: the series rely on the order of their sums.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}}
_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^(?:from \S+ import \([^)]*\)|from \S+ import .*|import .*)", re.MULTILINE)

_unlinked: list[Callable[[], object]] = []
_linking = threading.Lock()


def _imported(file: Path) -> Iterator[Path]:
    """The package's modules that a module imports at its top, relatively or not."""
    for statement in _IMPORT.findall(file.read_text(encoding="utf-8")):
        if not statement.split()[1].startswith((".", _PACKAGE.name)):
            continue
        node: Any = ast.parse(statement).body[0]
        level = getattr(node, "level", 0)
        module = getattr(node, "module", None) or ""
        place = (file.parents[level - 1] if level else _PACKAGE.parent).joinpath(*module.split("."))
        inside = (place.joinpath(*name.name.split(".")) for name in node.names)
        paths = (Path(f"{each}.py") for each in (inside if place.is_dir() else [place]))
        yield from filter(Path.is_file, paths)


@functools.cache
def source_hash(file: str) -> int:
    """A hash of a module and of the package's modules that it imports, directly or not.

    Numba's and PyTensor's caches do not notice an edit to a function that a kernel calls,
    so every cache key carries this.
    """
    digest = hashlib.sha256(Path(file).read_text(encoding="utf-8").encode())
    for path in _imported(Path(file)):
        if path != _PACKAGE / "compiled" / "cache.py":  # it stores code, and has no part in it
            digest.update(source_hash(str(path)).to_bytes(6))
    return int.from_bytes(digest.digest()[:6])


def _keyed[F: Callable[..., Any]](function: F) -> F:
    # numba names the cache file after the function
    function.__qualname__ += f"_{source_hash(function.__code__.co_filename):x}"
    return function


def built_around[F: Callable[..., Any]](part: Any, function: F, *options: object) -> F:
    """Name a closure after the compiled part that it calls, so that each is cached apart."""
    source = source_hash(part.py_func.__code__.co_filename)
    words = (function.__name__, part.__name__, f"{source:x}", *options)
    function.__qualname__ = "_".join(map(str, words))
    return function


def link() -> None:
    """Compile or load every `linked` function defined so far. Compiled callers need this first."""
    with _linking:
        while _unlinked:
            _unlinked[0]()
            del _unlinked[0]


class Entry:
    """A function that is compiled for one signature on first use, and kept on disk."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = _keyed(function)
        self._compiled: dict[tuple[Any, Any], Any] = {}

    def for_numba(self, signature: Any) -> Any:
        """A dispatcher, which Python and compiled code can both call."""
        if (key := ("numba", signature)) not in self._compiled:
            dispatcher = _dispatcher(self._function)
            dispatcher.compile(signature)
            dispatcher.disable_compile()
            self._compiled[key] = dispatcher
        return self._compiled[key]

    def for_c(self, signature: Any) -> Any:
        """A C function, whose `address` can be handed to other compiled code."""
        if (key := ("c", signature)) not in self._compiled:
            # `numba.cfunc` would compile it before it could be given our cache.
            types = normalize_signature(signature)
            function = CFunc(self._function, types, {}, dict(_OPTIONS), SealingCompiler)
            cached(function).compile()
            self._compiled[key] = function
        return self._compiled[key]


def _dispatcher(function: Callable[..., Any]) -> Any:
    return cached(numba.njit(nogil=True, pipeline_class=SealingCompiler, **_OPTIONS)(function))


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile an entry point on first use, and keep it on disk."""
    dispatcher = _dispatcher(_keyed(function))

    @functools.wraps(dispatcher, updated=())
    def call(*arguments: Any) -> Any:
        link()
        return dispatcher(*arguments)

    return cast(F, call)


def _declared(builder: Any, name: str) -> Any:
    """The address of a symbol, which is filled in when the code is loaded."""
    return cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.VoidType(), []), name)


class Symbol:
    """A function of records and integers, compiled alone on first use, and called from others."""

    def __init__(self, function: Callable[..., None], *arguments: Any) -> None:
        self._entry = Entry(function)
        self.name = f"nigdm_{function.__qualname__}"
        self.signature = numba.void(*(numba.from_dtype(np.dtype(kind)) for kind in arguments))

    def load(self) -> int:
        """Make the name known to compiled code, and give the function's address."""
        address: int = self._entry.for_c(self.signature).address
        llvmlite.binding.add_symbol(self.name, address)
        return address

    def address_finder(self) -> Callable[[], int]:
        """A compiled function that gives the address, which cached code must not hold as such."""

        def generate(_context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
            return builder.ptrtoint(_declared(builder, self.name), ir.IntType(64))

        return cast(Callable[[], int], intrinsic(lambda _context: (numba.int64(), generate)))


@intrinsic
def call_symbol(_context: Any, address: Any, block: Any, first: Any, second: Any) -> Any:
    """Call the `Symbol` at an address, with a record and two integers."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [x.type for x in arguments[1:]])
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), arguments[1:])

    return numba.void(numba.int64, block, numba.int64, numba.int64), generate


def linked[F: Callable[..., None]](*arguments: Any) -> Callable[[F], F]:
    """Compile a large step alone, to be called by its symbol. It takes records and integers.

    An ordinary call copies the callee into the caller and optimises it again, which costs
    seconds at every level of nesting.
    """

    def decorate(function: F) -> F:
        _unlinked.append((symbol := Symbol(function, *arguments)).load)
        return cast(F, numba.types.ExternalFunction(symbol.name, symbol.signature))

    return decorate


def constant(make: Callable[[], np.ndarray], size: int) -> Callable[[], Block]:
    """A compiled function that gives the `values` of an array that is too large to compile in.

    The array is made by `link`, after the `linked` functions that were defined before it.
    """
    name = f"nigdm_{make.__module__}"
    values = np.empty(size + LANES)
    aligned = values[-(values.ctypes.data // 8) % LANES :][:size]
    record = numba.from_dtype(np.dtype([("values", np.float64, (size,))], align=True))

    def load() -> None:
        aligned[:] = make().ravel()
        llvmlite.binding.add_symbol(name, aligned.ctypes.data)

    def generate(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        assert len(aligned) == size  # this reference keeps the array alive
        return builder.bitcast(_declared(builder, name), context.get_value_type(record))

    _unlinked.append(load)
    return cast(Callable[[], Block], intrinsic(lambda _context: (record(), generate)))


def _part(function: Callable[..., Any], **options: bool) -> Any:
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    part = numba.njit(pipeline_class=PartCompiler, **options, **_OPTIONS)(function)
    # numba would compile it once more for every constant argument, such as a counter's first 0.
    template = part.get_call_template
    part.get_call_template = lambda kinds, named: template([*map(unliteral, kinds)], named)
    return part


def step[F: Callable[..., Any]](function: F) -> F:
    """Compile a part of a kernel. It cannot be called from Python."""
    return cast(F, _part(function))


def inline[F: Callable[..., Any]](function: F) -> F:
    """Compile a scalar function into its callers, whose loops can then be vectorised."""
    return cast(F, _part(function, forceinline=True))


def block_type(
    *fields: str, inputs: Sequence[str] = (), room: int = 0, integers: Sequence[str] = ()
) -> np.dtype[np.void]:
    """A record with BLOCK numbers for each named quantity.

    Its fields lie at fixed offsets, so the compiler can see that they do not overlap. With
    separate arrays it cannot, and does not vectorise. Each of `inputs` also gets a partial
    derivative `d_…`, and both can be reached by number, through `inputs` and `partials`.
    Records with `room` for the same number of inputs have all else at the same offsets.
    """
    room = room or len(inputs)
    row = np.dtype((np.float64, (ROW,)))
    places = {name: k for k, name in enumerate(inputs)}
    places |= {f"d_{name}": room + k for k, name in enumerate(inputs)}
    places |= {name: 2 * room + k for k, name in enumerate((*fields, *integers))}
    kinds = dict.fromkeys(places, row) | dict.fromkeys(integers, np.dtype((np.int64, (ROW,))))
    layout: Any = {name: (kinds[name], k * row.itemsize) for name, k in places.items()}
    if inputs:
        table = np.dtype((np.float64, (len(inputs), ROW)))
        layout |= {"inputs": (table, 0), "partials": (table, room * row.itemsize)}
    return np.dtype(layout, align=True)


def scratch(dtype: np.dtype[np.void]) -> Callable[[], Block]:
    """A compiled function that gives a record on its caller's stack, with undefined contents."""
    record = numba.from_dtype(dtype)

    def generate(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        with builder.goto_entry_block():
            memory = builder.alloca(context.get_data_type(record))
        memory.align = LANES * 8
        return memory

    return cast(Callable[[], Block], intrinsic(lambda _context: (record(), generate)))


def record_at(dtype: np.dtype[np.void]) -> Callable[[int], Block]:
    """A compiled function that takes the memory at an address for a record."""
    record = numba.from_dtype(dtype)

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(record))

    typed = intrinsic(lambda _context, _address: (record(numba.int64), generate))
    return cast(Callable[[int], Block], typed)


@intrinsic
def address_of(_context: Any, record: Any) -> Any:
    """The inverse of `record_at`."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(arguments[0], ir.IntType(64))

    return numba.int64(record), generate


@intrinsic
def padded(_context: Any, _count: Any) -> Any:
    """`count`, rounded up to whole vectors. It also lets its caller use the widest ones."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        # llvmlite's own `add` takes no attribute that has a value.
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')
        word = arguments[0].type
        whole = builder.and_(builder.add(arguments[0], word(LANES - 1)), word(-LANES))
        return builder.select(builder.icmp_signed("<", whole, word(BLOCK)), whole, word(BLOCK))

    return numba.int64(numba.int64), generate
