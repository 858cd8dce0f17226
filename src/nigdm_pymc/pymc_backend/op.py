"""The kernel as a PyTensor Op. The graph stands in for it under JAX and for second derivatives."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.compile import optdb
from pytensor.gradient import DisconnectedType, grad, pullback
from pytensor.graph import Apply, Op
from pytensor.graph.replace import graph_replace
from pytensor.graph.rewriting.basic import dfs_rewriter, node_rewriter
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key
from pytensor.link.utils import compile_function_src

from ..compiled.jit import source_hash
from ..likelihood import pointwise
from ..likelihood.block import DENSITY
from ..likelihood.graph import is_zero, log_probability
from ..likelihood.process import Process
from ..support.arrays import Tensor

_STEP = 1e-5  # of a difference, as a share of the input


class TrialLogp(Op):
    """Vectors of inputs, each of length 1 or n → n log-probabilities, and the `wanted` partials."""

    __props__ = ("process", "side", "wanted")

    def __init__(self, process: Process, side: int, wanted: tuple[str, ...] | None = None) -> None:
        self.process = process
        self.side = side
        self.wanted = process.inputs if wanted is None else wanted

    def make_node(self, *inputs: Any) -> Apply:
        length = 1 if all(x.type.broadcastable[0] for x in inputs) else None
        outputs = [pt.tensor(dtype="float64", shape=(length,)) for _ in range(1 + len(self.wanted))]
        return Apply(self, inputs, outputs)

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        long = [s for s, x in zip(shapes, node.inputs, strict=True) if not x.type.broadcastable[0]]
        return [(long or shapes)[0]] * len(node.outputs)

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: list[Any]) -> None:
        named = dict(zip(self.process.inputs, inputs, strict=True))
        results = pointwise.evaluate(self.process, named, self.side, self.wanted, tables=True)
        for storage, result in zip(output_storage, results, strict=True):
            storage[0] = result

    def as_graph(self, inputs: Sequence[Tensor], wanted: Sequence[str]) -> list[Tensor]:
        """The value and the wanted partials, from the definition."""
        given = dict(zip(self.process.inputs, inputs, strict=True))
        template = pt.zeros_like(pt.add(*inputs))
        # Each wanted input gets an entry for every trial, so that the gradient is not summed.
        spread = {name: pt.dvector() for name in wanted}
        value = log_probability(self.process, given | spread, self.side)
        if not wanted:
            return [value]
        partials = grad(value.sum(), list(spread.values()), disconnected_inputs="ignore")
        return graph_replace([value, *partials], {spread[n]: given[n] + template for n in wanted})

    def pullback(
        self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]
    ) -> list[Any]:
        used = [not isinstance(cotangent.type, DisconnectedType) for cotangent in cotangents]
        if any(used[1:]):
            return self._second_order(inputs, cotangents, used)
        partials = TrialLogp(self.process, self.side).make_node(*inputs).outputs[1:]
        products = [cotangents[0] * partial for partial in partials]
        return [
            product.sum(keepdims=True) if x.type.broadcastable[0] else product
            for x, product in zip(inputs, products, strict=True)
        ]

    def _second_order(
        self, inputs: Sequence[Any], cotangents: Sequence[Any], used: list[bool]
    ) -> list[Any]:
        if not self.process.has_graph:
            return self._by_differences(inputs, cotangents, used)
        copies = [x if is_zero(x) else x.type() for x in inputs]
        wanted = [name for name, needed in zip(self.wanted, used[1:], strict=True) if needed]
        outputs = self.as_graph(copies, wanted)[0 if used[0] else 1 :]
        weights = [cotangent for cotangent, needed in zip(cotangents, used, strict=True) if needed]
        results = pullback(outputs, copies, weights, disconnected_inputs="ignore")
        pairs = {copy: x for copy, x in zip(copies, inputs, strict=True) if copy is not x}
        return graph_replace(results, pairs, strict=False)

    def _by_differences(
        self, inputs: Sequence[Any], cotangents: Sequence[Any], used: list[bool]
    ) -> list[Any]:
        """Of the kernel's own results, in each input in turn. An input at 0 is only raised."""
        results = []
        for k, x in enumerate(inputs):
            step = _STEP * (abs(x) + _STEP**0.5)
            ends = [x + step, pt.switch(pt.eq(x, 0), x, x - step)]
            after, before = (self.make_node(*inputs[:k], end, *inputs[k + 1 :]) for end in ends)
            changes = zip(cotangents, after.outputs, before.outputs, used, strict=True)
            change = sum(weight * (high - low) for weight, high, low, needed in changes if needed)
            slope = change / (ends[0] - ends[1])
            results.append(slope.sum(keepdims=True) if x.type.broadcastable[0] else slope)
        return results


def _used_partials(fgraph: Any, node: Apply) -> dict[str, Tensor]:
    named = zip(node.op.wanted, node.outputs[1:], strict=True)
    return {name: output for name, output in named if fgraph.clients[output]}


@node_rewriter([TrialLogp])
def _drop_unused_partials(fgraph: Any, node: Apply) -> dict[Tensor, Tensor] | None:
    used = _used_partials(fgraph, node)
    if len(used) == len(node.op.wanted):
        return None
    lean = TrialLogp(node.op.process, node.op.side, tuple(used)).make_node(*node.inputs)
    return dict(zip([node.outputs[0], *used.values()], lean.outputs, strict=True))


@node_rewriter([TrialLogp])
def _use_the_graph(fgraph: Any, node: Apply) -> dict[Tensor, Tensor] | None:
    if not node.op.process.graph_serves_jax:
        from pytensor.link.jax.dispatch import jax_funcify

        from .jax_callback import by_callback

        jax_funcify.register(TrialLogp)(by_callback)
        return _drop_unused_partials.transform(fgraph, node)
    used = _used_partials(fgraph, node)
    outputs = node.op.as_graph(node.inputs, list(used))
    return dict(zip([node.outputs[0], *used.values()], outputs, strict=True))


# Position 40 is after equal nodes have been merged, and before operations are made in-place.
optdb.register("nigdm_drop_partials", dfs_rewriter(_drop_unused_partials), "fast_run", position=40)
optdb.register("nigdm_use_the_graph", dfs_rewriter(_use_the_graph), "jax", position=0.05)


def cache_key(process: Process, file: str = __file__) -> int:
    """For PyTensor's cache of what that file compiles for a process."""
    return source_hash(file) + source_hash(inspect.getfile(type(process)))


@register_funcify_default_op_cache_key(TrialLogp)
def _for_numba(op: TrialLogp, node: Apply, **_: Any) -> tuple[Any, int]:
    # Numba needs the number of results written out. Only those numbers enter the text.
    results = ", ".join(f"results[{k}]" for k in range(len(node.outputs)))
    source = (
        "def trial_logp(*columns):\n"
        "    results, _ = kernel(address(), *counts, side, True, columns, wanted, none, none)\n"
        f"    return {results}"
    )
    process = op.process
    scope = {"kernel": pointwise.compiled(process), "address": process.kernel.address_finder()}
    scope |= {"counts": process.compiled()[2:], "side": op.side}
    scope |= {"wanted": process.input_indices(op.wanted), "none": pointwise.NO_LISTS}
    function = compile_function_src(source, "trial_logp", globals() | scope)
    return numba_njit(function), cache_key(process)


def trial_logp(process: Process, inputs: Mapping[str, Any], side: int = DENSITY) -> Tensor:
    """Broadcast the inputs, and give each trial's log-probability through the kernel."""
    tensors = [pt.as_tensor(inputs[name]).astype("float64") for name in process.inputs]
    dimensions = max(x.ndim for x in tensors)
    shape = pt.broadcast_shape(*tensors)

    def column(x: Tensor) -> Tensor:
        if is_zero(x) and all(x.type.broadcastable):
            return pt.constant(np.zeros(1))
        if all(x.type.broadcastable):
            return x.dimshuffle("x")
        return x if dimensions == 1 else pt.broadcast_to(x, shape).ravel()

    flat = TrialLogp(process, side).make_node(*map(column, tensors)).outputs[0]
    return flat if dimensions == 1 else flat.reshape(shape, ndim=dimensions)
