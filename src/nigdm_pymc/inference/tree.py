"""Between vectors of coefficients and the DataTree that ArviZ takes."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from ..formulas.coefficients import Coefficients
from ..specification.specification import Specification
from ..support.arrays import Floats

SAMPLE_DIMS = ("chain", "draw")


def posterior_of(coefficients: Coefficients, vectors: Floats) -> xr.Dataset:
    """The reported variables, and any others that PyMC needs, from vectors by chain and draw."""
    arrays = [(v, vectors[:, :, v.indices]) for v in coefficients.variables]
    if moved := coefficients.spreads_at_means.values():
        at_means = coefficients.at_means(vectors)
        arrays += [(v, at_means[:, :, v.indices]) for v in moved]
    coords: dict[str, Any] = dict(zip(SAMPLE_DIMS, map(np.arange, vectors.shape), strict=False))
    coords |= {dim: list(labels) for v, _ in arrays for dim, labels in v.coords.items()}
    return xr.Dataset({v.name: ((*SAMPLE_DIMS, *v.coords), x) for v, x in arrays}, coords)


def vectors_of(coefficients: Coefficients, posterior: xr.Dataset) -> Floats:
    """Reported vectors, by chain and draw."""
    vectors = np.empty((*(posterior.sizes[dim] for dim in SAMPLE_DIMS), coefficients.size))
    for v in coefficients.variables:
        vectors[:, :, v.indices] = posterior[v.name].transpose(*SAMPLE_DIMS, *v.coords)
    return vectors


def build_tree(
    spec: Specification, vectors: Floats, groups: Mapping[str, xr.Dataset], run: Mapping[str, Any]
) -> xr.DataTree:
    c = spec.coefficients
    trials = spec.table
    observed = xr.Dataset(
        {name: ("trial", trials[name].to_numpy()) for name in ("rt", "response")},
        {"trial": trials.index.to_numpy()},
    )
    posterior = posterior_of(c, vectors).assign(groups.get("posterior", {}))
    others = {name: group for name, group in groups.items() if name != "posterior"}
    root = xr.Dataset(attrs={"nigdm_run": json.dumps(run)})
    return xr.DataTree.from_dict(
        {"/": root, "posterior": posterior, "observed_data": observed, **others}
    )
