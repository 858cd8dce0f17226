"""Under JAX, a process with no graph, or with one too large for many trials, calls its kernel."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ..likelihood.pointwise import evaluate


def by_callback(op: Any, **_: Any) -> Callable[..., Any]:
    """A `TrialLogp` as a JAX function, with first derivatives."""
    names = op.process.inputs

    def kernel(*columns: Any) -> Any:
        given = {name: np.asarray(x) for name, x in zip(names, columns, strict=True)}
        return evaluate(op.process, given, op.side, names, tables=True)

    def results(*columns: Any) -> Any:
        shape = jax.ShapeDtypeStruct((1 + len(names), max(map(len, columns))), np.float64)
        return jax.pure_callback(kernel, shape, *columns, vmap_method="sequential")

    @jax.custom_jvp
    def value(*columns: Any) -> Any:
        return results(*columns)[0]

    @value.defjvp
    def _value_and_slope(columns: Any, tangents: Any) -> Any:
        found = results(*columns)
        return found[0], sum(x * tangent for x, tangent in zip(found[1:], tangents, strict=True))

    def outputs(*columns: Any) -> Any:
        if not op.wanted:
            return value(*columns)
        found = results(*columns)
        return [found[0], *(found[1 + names.index(name)] for name in op.wanted)]

    return outputs


def _called_back(op: Any, like: Any, *inputs: Any) -> Any:
    """The results of an Op of listed_op.py, which have the shapes of the arrays `like`."""
    shapes = [jax.ShapeDtypeStruct(x.shape, np.float64) for x in like]

    def kernel(*given: Any) -> Any:
        return op.results(*map(np.asarray, given))

    return jax.pure_callback(kernel, shapes, *inputs, vmap_method="sequential")


def listed_gradient(op: Any, **_: Any) -> Callable[..., Any]:
    """A `ListedGradient` as a JAX function."""
    return lambda weights, *inputs: tuple(_called_back(op, inputs, weights, *inputs))


def listed_logp(op: Any, **_: Any) -> Callable[..., Any]:
    """A `ListedLogp` as a JAX function, with first derivatives."""

    @jax.custom_vjp
    def value(*inputs: Any) -> Any:
        return _called_back(op, inputs[1:2], *inputs)[0]

    def with_inputs(*inputs: Any) -> Any:
        return value(*inputs), inputs

    def pull_back(inputs: Any, weights: Any) -> Any:
        return listed_gradient(op.gradient)(weights, *inputs)

    value.defvjp(with_inputs, pull_back)
    return value
