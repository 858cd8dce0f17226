"""The coefficients as PyMC variables. This is the definition of the priors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ..diffusion.graph import Tensor
from ..diffusion.jit import Floats
from . import priors
from .coefficients import Block, Coefficients
from .correlations import cholesky_of_partial
from .links import to_link, to_own
from .predictors import Predictors

# With this many trials in a level, a lone intercept is well informed, and is centred.
_TRIALS_TO_CENTRE = 50


def _variable(name: str, d: priors.Density) -> Tensor:
    first, second, third = d.arguments
    if d.shape == priors.FLAT:
        return pm.Uniform(name, d.lower, d.upper)
    if d.shape == priors.SIGNED_BETA:
        return 2 * pm.Beta(name, first, second) - 1
    if d.shape == priors.NORMAL and (first, d.lower, d.upper) == (0, 0, np.inf):
        return pm.HalfNormal(name, second)
    family, arguments = {
        priors.NORMAL: (pm.Normal, {"mu": first, "sigma": second}),
        priors.STUDENT: (pm.StudentT, {"nu": third, "mu": first, "sigma": second}),
        priors.GAMMA: (pm.Gamma, {"alpha": first, "beta": second}),
        priors.LOG_NORMAL: (pm.LogNormal, {"mu": first, "sigma": second}),
        priors.BETA: (pm.Beta, {"alpha": first, "beta": second}),
    }[d.shape]
    if (d.lower, d.upper) == d.support:
        return family(name, **arguments)
    upper = d.upper if d.upper < np.inf else None
    lower = d.lower if d.lower > -np.inf else None
    return pm.Truncated(name, family.dist(**arguments), lower=lower, upper=upper)


def _raw_name(label: str) -> str:
    return f"{label}_raw"


def _is_centred(block: Block, centred: Mapping[str, bool]) -> bool:
    trials = block.group.design.counts.sum() / len(block.effects)
    return centred.get(block.name, bool(len(block.sds) == 1 and trials >= _TRIALS_TO_CENTRE))


def _means(coefficients: Coefficients, block: Block) -> Floats:
    """A matrix that picks the common effect, if any, around which each group effect varies."""
    names = coefficients.regressions[block.parameter].common.names
    picks = np.zeros((len(block.sds), len(coefficients.scalars)))
    for k, name in enumerate(block.group.design.names):
        if name in names:
            picks[k, coefficients.common[block.parameter][names.index(name)]] = 1
    return picks


def _cholesky(block: Block, working: Any, maths: Any) -> Any:
    size = len(block.sds)
    if not block.group.correlated:
        return working[block.sds] * np.eye(size)
    return working[block.sds][:, None] * cholesky_of_partial(
        working[block.correlations], size, maths
    )


def add_coefficients(coefficients: Coefficients, centred: Mapping[str, bool]) -> Tensor:
    """Declare every variable in the current PyMC model, and return the reported vector."""
    count = len(coefficients.scalars)
    named = zip(coefficients.labels, coefficients.scalars, strict=False)
    working = pt.stack([to_link(s.link, _variable(_raw_name(n), s.density), pt) for n, s in named])
    scalars = pt.dot(coefficients.from_working[:count, :count].toarray(), working)
    effects = []
    for k, block in enumerate(coefficients.blocks):
        name, shape = f"{block.name}_raw_{k}", block.effects.shape
        factor = _cholesky(block, working, pt)
        if not _is_centred(block, centred):
            effects.append(pm.Normal(name, shape=shape) @ factor.T)
        else:
            mean = pt.dot(_means(coefficients, block), working)
            if block.group.correlated:
                effects.append(pm.MvNormal(name, mean, chol=factor, shape=shape) - mean)
            else:
                effects.append(pm.Normal(name, mean, working[block.sds], shape=shape) - mean)
        if block.group.correlated:
            unit = factor / working[block.sds][:, None]
            pairs = (unit @ unit.T)[np.tril_indices(shape[1], -1)]
            scalars = scalars[block.correlations].set(pairs)
    vector = pt.concatenate([scalars, *(part.ravel() for part in effects)])
    model = pm.modelcontext(None)
    for variable in coefficients.variables:
        model.add_coords({dim: v for dim, v in variable.coords.items() if dim not in model.coords})
        pm.Deterministic(variable.name, vector[variable.places], dims=tuple(variable.coords))
    return vector


def initial_values(
    coefficients: Coefficients, centred: Mapping[str, bool], working: Floats
) -> dict[str, Any]:
    """The values of the free variables that give this working vector."""
    values = {}
    for label, scalar, x in zip(coefficients.labels, coefficients.scalars, working, strict=False):
        signed = scalar.density.shape == priors.SIGNED_BETA
        values[_raw_name(label)] = (x + 1) / 2 if signed else to_own(scalar.link, x)
    for k, block in enumerate(coefficients.blocks):
        effects = working[block.effects]
        if _is_centred(block, centred):
            raw = effects + _means(coefficients, block) @ working[: len(coefficients.scalars)]
        else:
            raw = np.linalg.solve(_cholesky(block, working, np), effects.T).T
        values[f"{block.name}_raw_{k}"] = raw
    return values


def trial_values(predictors: Predictors, vector: Tensor) -> dict[str, Tensor]:
    """The graph of `Predictors.values`."""
    values: dict[str, Tensor] = dict(predictors.fixed)
    for name, p in predictors.estimated.items():
        lengths = np.diff(p.matrix.indptr)
        used = np.arange(max(lengths.max(), 1)) < lengths[:, None]
        places, weights = np.zeros(used.shape, dtype=int), np.zeros(used.shape)
        places[used], weights[used] = p.matrix.indices, p.matrix.data
        own = to_own(p.link, (vector[places] * weights).sum(axis=1), pt)
        values[name] = own[0] if len(lengths) == 1 else own[p.cells]
    return values
