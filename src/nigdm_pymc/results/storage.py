"""The saved fit: one netCDF file of arrays and JSON, as docs/reference/saved-fits.md says."""

import io
import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..formulas.saved_terms import terms_record
from ..specification.build import record_of
from ..specification.specification import Specification
from ..support.errors import listing, notify
from ..support.files import Location
from ..support.levels import label
from ..support.netcdf import write_tree

FORMAT = 5
TRIALS_GROUP = "nigdm_trials"
_MIXED = ("mixed", "mixed-integer", "unknown-array", "complex")


def design_record(spec: Specification) -> dict[str, Any]:
    """What the formulas were resolved to. A model that is rebuilt must give the same."""
    regressions = spec.coefficients.regressions
    designs = [design for regression in regressions.values() for design in regression.designs]
    return {
        "terms": {name: terms_record(regression) for name, regression in regressions.items()},
        "labels": spec.coefficients.labels,
        "moments": [x for design in designs for part in design.moments() for x in part.tolist()],
        "first_rows": [x for design in designs for x in design.rows[:3].ravel().tolist()],
    }


def _as_parquet(trials: pd.DataFrame) -> tuple[bytes, dict[str, Any]]:
    """The table, and its categories that are numbers, which Parquet does not keep."""
    table = trials.copy()
    categories = {}
    as_text = []
    for name, column in trials.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = column.cat.categories
            if levels.dtype.kind in "biuf":
                categories[str(name)] = {
                    "categories": levels.tolist(),
                    "ordered": column.cat.ordered,
                }
            elif levels.inferred_type != "string":
                names = [*dict.fromkeys(map(label, levels))]
                table[name] = pd.Categorical(
                    column.astype(object).map(label, "ignore"), names, column.cat.ordered
                )
                as_text.append(name)
        elif pd.api.types.infer_dtype(column) in _MIXED:
            table[name] = column.astype("str")
            as_text.append(name)
    if as_text:
        notify(f"The values of these columns are saved as text: {listing(as_text)}.")
    return table.to_parquet(compression="zstd"), categories


def trials_from(stored: xr.DataTree | xr.DataArray, description: dict[str, Any]) -> pd.DataFrame:
    trials = pd.read_parquet(io.BytesIO(stored["parquet"].to_numpy().tobytes()))
    for name, kind in description.get("categories", {}).items():
        trials[name] = pd.Categorical(trials[name], kind["categories"], kind["ordered"])
    trials.attrs = description["trial_attrs"]
    return trials


def saved_tree(spec: Specification, idata: xr.DataTree) -> xr.DataTree:
    tree = idata.copy()
    content, categories = _as_parquet(spec.table)
    tree[TRIALS_GROUP] = xr.Dataset({"parquet": ("byte", np.frombuffer(content, np.uint8))})
    description = {
        "kind": spec.family.kind,
        "arguments": record_of(spec),
        "design": design_record(spec),
        "categories": categories,
        "trial_attrs": spec.trials.as_read,
        "notices": [vars(notice) for notice in spec.notices],
    }
    tree.attrs = idata.attrs | {
        "nigdm_format": FORMAT,
        "nigdm_model": json.dumps(description, default=str),
    }
    return tree


def save(spec: Specification, idata: xr.DataTree, path: Location, overwrite: bool) -> None:
    write_tree(saved_tree(spec, idata), path, overwrite)
