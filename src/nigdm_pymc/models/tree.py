"""Between vectors of coefficients and the DataTree that ArviZ takes."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from ..diffusion.jit import Floats
from ..regression.coefficients import Coefficients
from .base import BaseModel

SAMPLE_DIMS = ("chain", "draw")


def as_dataset(coefficients: Coefficients, arrays: Mapping[str, Floats]) -> xr.Dataset:
    """Variables whose first axes are chain and draw."""
    variables = [variable for variable in coefficients.variables if variable.name in arrays]
    sizes = next(iter(arrays.values())).shape
    coords: dict[str, Any] = {dim: np.arange(n) for dim, n in zip(SAMPLE_DIMS, sizes, strict=False)}
    coords |= {dim: list(labels) for v in variables for dim, labels in v.coords.items()}
    return xr.Dataset(
        {v.name: ((*SAMPLE_DIMS, *v.coords), arrays[v.name]) for v in variables}, coords
    )


def vectors_of(coefficients: Coefficients, posterior: xr.Dataset) -> Floats:
    """Reported vectors, by chain and draw."""
    vectors = np.empty((*(posterior.sizes[dim] for dim in SAMPLE_DIMS), coefficients.size))
    for v in coefficients.variables:
        vectors[:, :, v.places] = posterior[v.name].transpose(*SAMPLE_DIMS, *v.coords)
    return vectors


def build_tree(
    model: BaseModel, vectors: Floats, groups: Mapping[str, xr.Dataset], run: Mapping[str, Any]
) -> xr.DataTree:
    c, trials = model.coefficients, model.trials
    observed = xr.Dataset(
        {name: ("trial", trials[name].to_numpy()) for name in ("rt", "response")},
        {"trial": trials.index.to_numpy()},
    )
    posterior = as_dataset(c, {v.name: vectors[:, :, v.places] for v in c.variables})
    root = xr.Dataset(attrs={"nigdm_run": json.dumps(run)})
    return xr.DataTree.from_dict(
        {"/": root, "posterior": posterior, "observed_data": observed, **groups}
    )
