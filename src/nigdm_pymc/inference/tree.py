"""Between vectors of coefficients and the DataTree that ArviZ takes."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from ..formulas.coefficients import Coefficients
from ..specification.specification import Specification
from ..support.arrays import Floats, Indices

SAMPLE_DIMS = ("chain", "draw")


def _draws_of(vectors: Floats, indices: Indices) -> Floats:
    """Evenly spaced indices, as those of most random effects are, need no copy of their draws."""
    flat = indices.ravel()
    steps = np.unique(np.diff(flat))
    if len(steps) != 1 or steps[0] < 1:
        return vectors[:, :, indices]
    return vectors[:, :, flat[0] : flat[-1] + 1 : steps[0]].reshape(
        *vectors.shape[:2], *indices.shape
    )


def posterior_of(coefficients: Coefficients, vectors: Floats) -> xr.Dataset:
    """The reported variables, and any others that PyMC needs, from vectors by chain and draw."""
    arrays = [
        (variable, _draws_of(vectors, variable.indices)) for variable in coefficients.variables
    ]
    if moved := coefficients.spreads_at_means.values():
        at_means = coefficients.at_means(vectors)
        arrays += [(variable, at_means[:, :, variable.indices]) for variable in moved]
    coords: dict[str, Any] = dict(zip(SAMPLE_DIMS, map(np.arange, vectors.shape), strict=False))
    variables = {}
    for variable, draws in arrays:
        coords |= {dim: list(labels) for dim, labels in variable.coords.items()}
        variables[variable.name] = ((*SAMPLE_DIMS, *variable.coords), draws)
    return xr.Dataset(variables, coords)


def vectors_of(coefficients: Coefficients, posterior: xr.Dataset) -> Floats:
    """Reported vectors, by chain and draw."""
    vectors = np.empty((*(posterior.sizes[dim] for dim in SAMPLE_DIMS), coefficients.size))
    for variable in coefficients.variables:
        vectors[:, :, variable.indices] = posterior[variable.name].transpose(
            *SAMPLE_DIMS, *variable.coords
        )
    return vectors


def run_record(idata: xr.DataTree) -> dict[str, Any]:
    """What was recorded of the run that gave these draws."""
    return json.loads(idata.attrs["nigdm_run"])


def build_tree(
    spec: Specification, vectors: Floats, groups: Mapping[str, xr.Dataset], run: Mapping[str, Any]
) -> xr.DataTree:
    """`groups` has the sampler's statistics and any others, and may add to the posterior."""
    observed = xr.Dataset(
        {name: ("trial", column) for name, column in spec.trials.observed().items()},
        {"trial": spec.table.index.to_numpy()},
    )
    posterior = posterior_of(spec.coefficients, vectors).assign(groups.get("posterior", {}))
    others = {name: group for name, group in groups.items() if name != "posterior"}
    root = xr.Dataset(attrs={"nigdm_run": json.dumps(run)})
    return xr.DataTree.from_dict(
        {"/": root, "posterior": posterior, "observed_data": observed, **others}
    )
