"""The kernel of a process with lists, as PyTensor Ops for its value and for its gradient.

A trial has a partial for each number of its list, which no array of trials can hold. So the second
Op takes the trials' cotangents, and gives the gradient in every input.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.compile import optdb
from pytensor.graph import Apply, Op
from pytensor.graph.rewriting.basic import dfs_rewriter, node_rewriter
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key
from pytensor.link.utils import compile_function_src

from ..likelihood import pointwise
from ..likelihood.block import DENSITY
from ..likelihood.lists import LISTS
from ..likelihood.process import Process
from ..support.arrays import Floats, Tensor
from .op import cache_key


class _Listed(Op):
    """It takes the flat array of lists, and a vector of one length for each other input."""

    __props__ = ("process", "side")

    def __init__(self, process: Process, side: int) -> None:
        self.process = process
        self.side = side

    def run(
        self, lists: Floats, columns: Sequence[Floats], weights: Any, partials: tuple[str, ...]
    ) -> tuple[Floats, Floats]:
        named = dict(zip(self.process.inputs, columns, strict=True)) | {LISTS: lists}
        return pointwise.with_list_gradient(self.process, named, self.side, partials, True, weights)

    def results(self, *inputs: Floats) -> list[Floats]:
        raise NotImplementedError

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: list[Any]) -> None:
        for storage, result in zip(output_storage, self.results(*inputs), strict=True):
            storage[0] = result


class ListedGradient(_Listed):
    """Its first input is the cotangents, and it has an output for each of the others."""

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [pt.dvector() for _ in inputs[1:]])

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return list(shapes[1:])

    def results(self, *inputs: Floats) -> list[Floats]:
        weights, lists, *columns = inputs
        found, by_lists = self.run(lists, columns, weights, self.process.inputs)
        return [by_lists, *(weights * found[1:])]


class ListedLogp(_Listed):
    @property
    def gradient(self) -> ListedGradient:
        return ListedGradient(self.process, self.side)

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [pt.dvector()])

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [shapes[1]]

    def results(self, *inputs: Floats) -> list[Floats]:
        return [self.run(inputs[0], inputs[1:], 1.0, ())[0][0]]

    def pullback(
        self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]
    ) -> list[Any]:
        return self.gradient.make_node(cotangents[0], *inputs).outputs


def _for_numba(op: _Listed, source: str, wanted: tuple[str, ...]) -> tuple[Any, int]:
    process = op.process
    scope = {"kernel": pointwise.compiled(process), "address": process.kernel.address_finder()}
    scope |= {"counts": process.compiled()[2:], "side": op.side}
    scope |= {"wanted": process.input_indices(wanted), "np": np}
    return numba_njit(compile_function_src(source, "listed", scope)), cache_key(process, __file__)


_CALL = "kernel(address(), *counts, side, True, columns, wanted, lists.copy(), weights)"


@register_funcify_default_op_cache_key(ListedLogp)
def _value_for_numba(op: ListedLogp, node: Apply, **_: Any) -> tuple[Any, int]:
    source = f"def listed(lists, *columns):\n    weights = np.ones(1)\n    return {_CALL}[0][0]"
    return _for_numba(op, source, ())


@register_funcify_default_op_cache_key(ListedGradient)
def _gradient_for_numba(op: ListedGradient, node: Apply, **_: Any) -> tuple[Any, int]:
    # Numba needs the number of results written out. Only those numbers enter the text.
    results = ", ".join(f"weights * found[{k}]" for k in range(1, len(node.outputs)))
    source = (
        "def listed(weights, lists, *columns):\n"
        f"    found, by_lists = {_CALL}\n"
        f"    return by_lists, {results}"
    )
    return _for_numba(op, source, op.process.inputs)


@node_rewriter([ListedLogp, ListedGradient])
def _call_back(_fgraph: Any, _node: Apply) -> None:
    """It changes nothing, but runs only under JAX, which may be absent otherwise."""
    from pytensor.link.jax.dispatch import jax_funcify

    from . import jax_callback

    jax_funcify.register(ListedLogp)(jax_callback.listed_logp)
    jax_funcify.register(ListedGradient)(jax_callback.listed_gradient)


optdb.register("nigdm_call_back_for_lists", dfs_rewriter(_call_back), "jax", position=0.05)


def listed_logp(
    process: Process, lists: Tensor, inputs: Mapping[str, Any], side: int = DENSITY
) -> Tensor:
    """Broadcast the inputs, and give each trial's log-probability through the kernel."""
    tensors = [pt.as_tensor(inputs[name]).astype("float64") for name in process.inputs]
    columns = pt.broadcast_arrays(*tensors)
    flat = ListedLogp(process, side).make_node(lists.ravel(), *(x.ravel() for x in columns))
    return flat.outputs[0].reshape(columns[0].shape, ndim=columns[0].ndim)
