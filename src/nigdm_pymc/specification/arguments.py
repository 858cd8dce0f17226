"""Checking a model's arguments, and filling in what they leave open."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..formulas.coefficients import Coefficients
from ..formulas.formula import Formula
from ..formulas.links import LINKS
from ..formulas.priors import Prior, parse_prior
from ..likelihood.process import Process
from ..likelihood.ranges import Width
from ..likelihood.task import LONGEST_LIMIT, Task
from ..support.errors import LEFT_OUT, InputError, UnusedKeys, choices, counted, listing, notify
from ..support.parameters import SHARED_PARAMETERS, Parameter
from ..trials.trials import Trials

_PLANNED_LAPSE_MAX = 5.0


def as_mapping(name: str, value: Any) -> dict[str, Any]:
    value = value.to_dict() if isinstance(value, pd.Series) else value
    if value is not None and not isinstance(value, Mapping):
        raise InputError(f"{name} must be a dict, keyed by name, not {value!r}.")
    return dict(value or {})


def is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def without_gaps(trials: Trials, columns: Sequence[str]) -> Trials:
    gaps = trials.table[list(dict.fromkeys(columns))].isna()
    if not (incomplete := gaps.any(axis=1).to_numpy()).any():
        return trials
    counts = listing(f"{name} in {count:,}" for name, count in gaps.sum().items() if count)
    notify(
        f"Left out {counted(incomplete.sum(), 'trial')} with a missing value: {counts}.",
        topic=LEFT_OUT,
    )
    return trials.take(~incomplete)


def checked_lapse_max(given: Any) -> float:
    if not isinstance(given, int | float | np.number):
        raise InputError(f"lapse_max must be a time in seconds, not {given!r}.")
    SHARED_PARAMETERS["lapse_max"].check(float(given))
    return float(given)


def resolve_lapse_max(given: Any, trials: Trials, task: Task, has_lapses: bool) -> float:
    if given is not None:
        if checked_lapse_max(given) > LONGEST_LIMIT:
            notify(f"lapse_max is {given:g} seconds. If that is in milliseconds, divide by 1000.")
        return float(given)
    if trials.is_design:
        planned = float(task.deadlines(trials.table).max())
        planned = planned if planned < math.inf else _PLANNED_LAPSE_MAX
        if has_lapses:
            notify(f"The design has no times, so guesses spread over {planned:g} s (lapse_max).")
        return planned
    return float(trials.table["rt"].max())


def resolve_links(
    parameters: Mapping[str, Parameter],
    given: Any,
    formulas: Collection[str],
    expressions: Collection[str],
) -> dict[str, str]:
    links = {name: parameters[name].link for name in formulas}
    for name, link in as_mapping("links", given).items():
        if name in expressions:
            message = (
                f"The formula of {name} names defined parameters, so it gives {name} in its own "
                "units and takes no link. Give the link to one of those, or write exp() or expit()."
            )
            raise UnusedKeys.of("links", [name], message)
        if name not in links:
            message = f"There is a link for '{name}', which is not estimated."
            raise UnusedKeys.of("links", [name], f"{message} {choices(name, links)}")
        if link not in LINKS:
            raise InputError(f"The link of {name} cannot be {link!r}. {choices(link, LINKS)}")
        if link == "logit" and parameters[name].upper > 1 and not parameters[name].is_defined:
            raise InputError(
                f"{name} is not a share between 0 and 1, so it cannot take a logit link."
            )
        links[name] = link
    return links


def links_in_range(names: Iterable[str], priors: Mapping[str, Any]) -> dict[str, str]:
    """For defined parameters, the links that keep subjects' values where their priors lie."""
    links = {}
    for name in names:
        if name in priors:
            given = priors[name]
            density = (
                given if isinstance(given, Prior) else parse_prior(name, given, True)
            ).density
            if density.lower >= 0:
                links[name] = "logit" if density.upper <= 1 else "log"
    return links


def resolve_share(
    process: Process, formulas: Mapping[str, Formula], fixed: Collection[str]
) -> Width | None:
    """A width such as sz has a limit that varies, unless it is one value about a fixed centre."""
    for width in process.widths:
        own = formulas.get(width.name)
        if own and width.centre.upper == 1 and (width.centre.name not in fixed or own.text != "1"):
            return width
    return None


def resolve_centred(given: Any, coefficients: Coefficients) -> dict[str, bool]:
    terms = [block.name for block in coefficients.blocks]
    every = dict.fromkeys(terms, given) if isinstance(given, bool) else as_mapping("centred", given)
    if unknown := [name for name in every if name not in terms]:
        message = f"centred names no random-effect term '{unknown[0]}'."
        raise UnusedKeys.of("centred", unknown, f"{message} {choices(unknown[0], terms)}")
    return {name: bool(choice) for name, choice in every.items()}
