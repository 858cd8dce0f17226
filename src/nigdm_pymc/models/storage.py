"""The saved fit: one netCDF file of arrays and JSON. docs/saved-fits.md gives the format."""

import io
import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..errors import listing, notify
from ..files import Location, replacing
from .base import BaseModel

FORMAT = 1
TRIALS_GROUP = "nigdm_trials"


def design_record(model: BaseModel) -> dict[str, Any]:
    """What the formulas were resolved to. A model that is rebuilt must give the same."""
    designs = [d for r in model.coefficients.regressions.values() for d in r.designs]
    return {
        "labels": model.coefficients.labels,
        "moments": [x for design in designs for part in design.moments() for x in part.tolist()],
        "first_rows": [x for design in designs for x in design.rows[:3].ravel().tolist()],
    }


def _as_parquet(trials: pd.DataFrame) -> bytes:
    mixed = [
        name
        for name, column in trials.items()
        if pd.api.types.infer_dtype(column.astype(object) if column.dtype == "category" else column)
        in ("mixed", "mixed-integer", "unknown-array", "complex")
    ]
    if mixed:
        notify(f"Columns that mix kinds of value are saved as text: {listing(mixed)}.")
    table = trials.astype(dict.fromkeys(mixed, "str"))
    table.attrs = {}
    return table.to_parquet(compression="zstd")


def trials_from(stored: xr.DataTree | xr.DataArray, attrs: dict[Any, Any]) -> pd.DataFrame:
    trials = pd.read_parquet(io.BytesIO(stored["parquet"].to_numpy().tobytes()))
    trials.attrs = attrs
    return trials


def save(model: BaseModel, idata: xr.DataTree, path: Location, overwrite: bool) -> None:
    with replacing(path, overwrite) as temporary:
        tree = idata.copy()
        content = np.frombuffer(_as_parquet(model.trials), dtype=np.uint8)
        tree[TRIALS_GROUP] = xr.Dataset({"parquet": ("byte", content)})
        description = {
            "kind": type(model).__name__,
            "arguments": model.resolved(),
            "design": design_record(model),
            "trial_attrs": model.trials.attrs,
        }
        tree.attrs = idata.attrs | {
            "nigdm_format": FORMAT,
            "nigdm_model": json.dumps(description, default=str),
        }
        tree.to_netcdf(temporary, engine="h5netcdf")
