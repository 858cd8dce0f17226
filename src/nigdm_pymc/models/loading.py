"""Opening a saved fit. Its formulas are checked like any others, and nothing is unpickled."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import xarray as xr

from ..results.fit import Fit
from ..results.storage import FORMAT, TRIALS_GROUP, design_record, trials_from
from ..support.errors import InputError, Notice, notify
from ..support.files import Location
from ..support.netcdf import read_tree
from ..trials.trials import Trials
from .migration import up_to_date
from .registration import Registration


class _UnknownFamily(Exception):
    """With the family's name."""


def _rebuild(tree: xr.DataTree, families: Iterable[Registration]) -> Fit:
    description = json.loads(tree.attrs.pop("nigdm_model"))
    trials = trials_from(tree[TRIALS_GROUP], description)
    description, trials = up_to_date(description, trials, tree)
    saved = description["design"]
    arguments = description["arguments"] | {"terms": saved["terms"]}
    kind = description["kind"]
    notices = [Notice(**fields) for fields in description["notices"]]
    family = next((known for known in families if known.kind == kind), None)
    if family is None:
        raise _UnknownFamily(kind)
    model = family.model_class().restored(Trials.of(trials), arguments, notices)
    rebuilt = design_record(model.spec)
    is_same = (
        saved["labels"] == rebuilt["labels"]
        and np.allclose(saved["moments"], rebuilt["moments"])
        and np.allclose(saved["first_rows"], rebuilt["first_rows"])
    )
    if not is_same:
        raise ValueError("its trials and formulas do not give the design that was fitted")
    del tree[TRIALS_GROUP], tree.attrs["nigdm_format"]
    fit = Fit(model, tree)
    fit.vectors()  # every variable must be there
    if model.spec.outdated:
        notify(model.spec.outdated_notice)
    return fit


def saved_file(path: Location) -> Path:
    """The path itself, or the fit in a folder that `nigdm fit` wrote."""
    file = Path(path).expanduser()
    return file / "fit.nc" if os.path.isdir(file) else file


def read_fit(path: Location, families: Iterable[Registration]) -> Fit:
    file = saved_file(path)
    tree, intact = read_tree(file)
    version = tree.attrs.get("nigdm_format")
    if not isinstance(version, int | np.integer):
        raise InputError(
            f"{file} is a netCDF file, but not a fit saved by nigdm-pymc. ArviZ may open it."
        )
    if version > FORMAT:
        raise InputError(
            f"{file} has format {version}, and this version of nigdm-pymc reads up to {FORMAT}. "
            "Upgrade the package to open it."
        )
    try:
        return _rebuild(tree, families)
    except _UnknownFamily as kind:
        raise InputError(
            f"{file} holds a fit of a {kind}, which this version of nigdm-pymc does not know. "
            "Upgrade the package, or register the family if it is your own."
        ) from None
    except (MemoryError, Warning):  # the user may have made notices errors
        raise
    except Exception as error:
        if not intact and isinstance(error, ValueError | LookupError | OSError):
            raise InputError(
                f"{file} is probably damaged or was edited: {error}. "
                "Use another copy, or fit again."
            ) from None
        raise InputError(
            f"nigdm-pymc read {file}, but failed to rebuild its model ({error!r}). Keep the file, "
            "and report this as a fault of the package. xarray.load_datatree gives its draws."
        ) from error
