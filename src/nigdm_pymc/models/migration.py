"""Bringing the description of an older saved fit to today's format."""

import copy
import io
import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from pyarrow import parquet

from ..formulas.design_matrix import DesignMatrix, SavedTerm
from ..formulas.formula import Formula, parse_formula
from ..formulas.priors import COLUMN_MEANS
from ..formulas.saved_terms import as_json
from ..formulas.table_scope import is_categorical
from ..inference.sampler_statistics import with_arviz_names
from ..results.storage import TRIALS_GROUP
from ..support.errors import LEFT_OUT, InputError, listing, notify
from ..support.parameters import CONTAMINANTS, SHARED_PARAMETERS
from .format_1 import terms_as_built


def _numbers_fitted_as_labels(trials: pd.DataFrame, stored: Any) -> list[str]:
    """Format 1 took numbers of dtype `object` for categories, and Parquet keeps them as numbers."""
    schema = parquet.read_schema(io.BytesIO(stored["parquet"].to_numpy().tobytes()))
    objects = [c["name"] for c in schema.pandas_metadata["columns"] if c["numpy_type"] == "object"]
    return [name for name in objects if name in trials and not is_categorical(trials[name])]


def _design(
    name: str, formula: Formula, text: str, trials: pd.DataFrame, terms: list[SavedTerm]
) -> DesignMatrix:
    """The design as it was built, or today's if that has the same names and values."""
    old = DesignMatrix(name, formula, text, trials, terms)
    try:
        new = DesignMatrix(name, formula, text, trials) if old.outdated else old
    except InputError:
        return old
    same = new.names == old.names and new.rows.shape == old.rows.shape
    return new if same and np.allclose(new.rows, old.rows) else old


def rename_statistics(tree: xr.DataTree) -> None:
    """Give ArviZ's names to the sampler's statistics, if they were saved under nutpie's."""
    if "sample_stats" not in tree.children:
        return
    statistics = tree["sample_stats"].to_dataset()
    run = json.loads(tree.attrs["nigdm_run"])
    if "logp" in statistics and run["sampler"] == "numpyro" and "extensions" not in run:
        statistics["logp"] = -statistics["logp"]  # it was the potential energy
    tree["sample_stats"] = with_arviz_names(statistics)


def from_format_1(
    description: dict[str, Any], trials: pd.DataFrame, stored: xr.DataTree | xr.DataArray
) -> tuple[dict[str, Any], pd.DataFrame]:
    """Format 2 adds each design's terms, and says where a baseline's prior stands."""
    description = copy.deepcopy(description)
    arguments = description["arguments"]
    terms = description["design"].setdefault("terms", {})
    labelled = _numbers_fitted_as_labels(trials, stored)
    mistaken = set()
    trials = trials.astype(dict.fromkeys(labelled, "category"))
    for name in arguments["links"]:
        formula = parse_formula(name, arguments[name], trials)
        parts = zip(formula.sums, terms_as_built(formula, trials), strict=True)
        designs = [_design(name, formula, text, trials, old) for text, old in parts]
        terms[name] = [as_json(design.saved) for design in designs]
        for design in designs:
            mistaken |= {factor.name for factor in design.factors if factor.name in labelled}
        fixed_effects = designs[0]
        moved = fixed_effects.centring().matrix - np.eye(len(fixed_effects.names))
        rows = moved[fixed_effects.baseline]
        if not np.allclose(rows, fixed_effects.moments()[0]):
            for key, prior in arguments["priors"].items():
                if prior["own_units"] and key.startswith(f"{name}_"):
                    prior["at"] = COLUMN_MEANS
    if mistaken:
        notify(
            f"An earlier release fitted the numbers in {listing(sorted(mistaken))} as categories, "
            "and this fit keeps that. If they are quantities, read the trials and fit them again."
        )
    return description, trials


def from_format_2(description: dict[str, Any], tree: xr.DataTree) -> dict[str, Any]:
    """Format 3 adds the contaminants, where trials are censored, and what was left to defaults.

    Today's defaults are others, so no argument of an older fit counts as left to them. The run's
    record and the sampler's statistics in `tree` get today's names.
    """
    run = json.loads(tree.attrs["nigdm_run"])
    run["misfits"] = [*filter(None, [run.pop("sharp_edge")])]
    tree.attrs["nigdm_run"] = json.dumps(run)
    rename_statistics(tree)
    added: dict[str, Any] = {name: SHARED_PARAMETERS[name].neutral for name in CONTAMINANTS}
    added |= {"censored_at": None, "censored_by": None, "written": {}}
    return description | {"arguments": description["arguments"] | added}


def from_format_3(description: dict[str, Any], tree: xr.DataTree) -> dict[str, Any]:
    """Format 4 has notices as records. They were plain texts, in wordings that will not change."""
    notices = [
        {"finding": text, "topic": LEFT_OUT if text.startswith("Left out") else ""}
        for text in json.loads(tree.attrs["nigdm_run"])["notices"]
    ]
    return description | {"notices": notices}


def from_format_4(description: dict[str, Any]) -> dict[str, Any]:
    """Format 5 has a learner's left-out rows under the table's own names, and not fixed ones."""
    arguments = description["arguments"]
    if "left_out" not in arguments:
        return description
    records = arguments["left_out"]
    paid = [records.get(name, []) for name in ("reward_upper", "reward_lower")]
    if len(arguments["rewards"]) == 1:
        paid = [[lower if upper is None else upper for upper, lower in zip(*paid, strict=True)]]
    columns = {name: arguments[name] for name in ("subject", "block", "trial")}
    columns |= dict(zip(("upper", "lower"), arguments["options"] or (), strict=False))
    rows = {column: records.get(key, []) for key, column in columns.items() if column}
    rows |= dict(zip(arguments["rewards"], paid, strict=True))
    rows["response"] = records.get("response", [])
    return description | {"arguments": arguments | {"left_out": rows}}


def up_to_date(
    description: dict[str, Any], trials: pd.DataFrame, tree: xr.DataTree
) -> tuple[dict[str, Any], pd.DataFrame]:
    """The description and the trials in today's format. It may change `tree` too."""
    version = tree.attrs["nigdm_format"]
    if version <= 1:
        description, trials = from_format_1(description, trials, tree[TRIALS_GROUP])
    if version <= 2:
        description = from_format_2(description, tree)
    if version <= 3:
        description = from_format_3(description, tree)
    if version <= 4:
        description = from_format_4(description)
    return description, trials
