"""A model's own design, with more or fewer trials or subjects."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..models.base import BaseModel
from ..specification.build import respecify
from ..support import limits
from ..support.arrays import Indices
from ..support.errors import InputError, listing, require_count
from ..support.levels import varies_within
from ..support.limits import require_within
from ..trials.trials import Trials

type Size = tuple[int | None, int | None]  # trials and subjects, with None for the design's own


def _counts(name: str, given: Any, least: int) -> list[int | None]:
    if given is None:
        return [None]
    several = isinstance(given, Iterable) and not isinstance(given, str)
    counts = list(itertools.islice(given, limits.SIZES.most + 1)) if several else [given]
    if not counts:
        raise InputError(f"{name} takes one or more sizes, such as [100, 400].")
    require_within(limits.SIZES, len(counts), f"{name} has at least", "Give fewer.")
    for count in counts:
        require_count(name, count, least, limits.TRIALS.most)
    return [*sorted({int(count) for count in counts})]


def sizes_of(trials: Any, subjects: Any) -> list[Size]:
    """Every combination of the numbers of trials and of subjects."""
    return list(itertools.product(_counts("trials", trials, 2), _counts("subjects", subjects, 2)))


def size_of(model: BaseModel) -> tuple[int, int]:
    """The mean number of trials for each subject, and the number of subjects."""
    subjects = model.trials[model.subject].nunique() if model.subject else 1
    return round(len(model.trials) / subjects), subjects


def _evenly(items: Indices, count: int) -> Indices:
    """Evenly spaced items, repeated if need be. Of sorted items, each kind keeps its share."""
    return items[(2 * np.arange(count) + 1) * len(items) // (2 * count)]


def _sorted(trials: pd.DataFrame, rows: Indices, columns: list[str]) -> Indices:
    keys = [pd.factorize(trials[name].iloc[rows], sort=True)[0] for name in columns]
    return rows[np.lexsort([rows, *keys[::-1]])]


def resized_design(models: list[BaseModel], size: Size) -> Trials:
    """A table for models of one design, in which conditions and groups keep their shares."""
    trials, subjects = size
    source = models[0].spec.trials
    table = source.table
    subject = next((model.subject for model in models if model.subject), None)
    independent = all(model.spec.sequences is None for model in models)
    if trials and not independent:
        raise InputError(
            "trials= cannot resize this model, since its trials depend on those before them. "
            "Build it on a design of each length that you want."
        )
    if not independent and not source.is_design:
        raise InputError(
            "subjects= cannot resize this model, since its trials depend on the choices that "
            "were made. Build it on a design, which has no rt or response."
        )
    if subjects and not subject:
        raise InputError("subjects= needs a model with a column of subjects (subject=, --subject).")
    uses = [use for model in models for use in model.spec.predictor_columns.items()]
    columns = [
        *(name for name, categorical in uses if categorical),
        *(name for model in models for name in [*model.task.columns, *model.spec.factor_columns]),
        *(name for name, categorical in uses if not categorical),
    ]
    is_known = models[0].spec.is_of_the_design
    columns = [name for name in dict.fromkeys(columns) if name != subject and is_known(name)]
    owners = pd.factorize(table[subject])[0] if subject else np.zeros(len(table), dtype=np.intp)
    own_rows = np.split(np.argsort(owners, kind="stable"), np.cumsum(np.bincount(owners))[:-1])
    chosen = np.arange(len(own_rows))
    if subjects and subject:
        between = [name for name in columns if not varies_within(table, name, [subject])]
        firsts = _sorted(table, np.array([rows[0] for rows in own_rows]), between)
        chosen = owners[_evenly(firsts, subjects)]
    total = trials * len(chosen) if trials else np.bincount(owners)[chosen].sum()
    require_within(
        limits.TRIALS, int(total), "That design has", "Ask for fewer trials or subjects."
    )
    require_within(limits.RANDOM_EFFECTS, subjects or 0, "So many subjects need", "Ask for fewer.")
    if trials:
        own_rows = [np.sort(_evenly(_sorted(table, rows, columns), trials)) for rows in own_rows]
    own_rows = [own_rows[owner] for owner in chosen]
    design = table.iloc[np.concatenate(own_rows)].reset_index(drop=True)
    if subjects and subject:
        design[subject] = np.repeat(np.arange(1, subjects + 1), [len(rows) for rows in own_rows])
    return source.with_table(design).as_design()


def resized(models: list[BaseModel], size: Size) -> list[BaseModel]:
    """The same models, with the same priors and `lapse_max`, on a design of another size."""
    if size == (None, None):
        return models
    design = resized_design(models, size)
    words = " and ".join(
        f"{n:,} {x}" for n, x in zip(size, ("trials", "subjects"), strict=True) if n
    )
    result = []
    for model in models:
        try:
            twin = model.of(respecify(model.spec, design))
        except InputError as error:
            which = "a larger" if len(design) <= len(model.trials) else "another"
            raise InputError(
                f"With {words} the design no longer supports the model, so choose {which} size. "
                f"{error}"
            ) from None
        if lost := [name for name in scalar_names(model) if name not in scalar_names(twin)]:
            raise InputError(
                f"With {words} no trial informs {listing(lost)}. Choose a larger size."
            )
        result.append(twin)
    return result


def scalar_names(model: BaseModel) -> list[str]:
    """The rows of `summary()`: everything but the random effects."""
    return model.coefficients.labels[: len(model.coefficients.scalars)]
