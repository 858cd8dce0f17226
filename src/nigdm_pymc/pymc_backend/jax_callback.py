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
