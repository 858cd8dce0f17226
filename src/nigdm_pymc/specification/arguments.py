"""Checking a model's arguments, and filling in what they leave open."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, UnusedKeys, choices, counted, listing, notify
from ..families.family import Family
from ..families.task import LONGEST_LIMIT, Task
from ..likelihood.limits import Width
from ..parameters import PARAMETERS, Parameter
from ..regression.coefficients import Coefficients
from ..regression.formula import Formula, Use, is_categorical, parse_formula
from ..regression.links import LINKS
from ..trials.levels import varies_within
from .labels import other_people_hint, restarts_within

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


def subject_term(subject: str) -> str:
    return f" + (1|{subject if subject.isidentifier() else f'`{subject}`'})"


def with_subject(
    formulas: Mapping[str, Formula], subject: str, varying: Collection[str], trials: pd.DataFrame
) -> dict[str, Formula]:
    """Give the `varying` parameters an intercept for each subject, unless they have a term."""
    result = dict(formulas)
    for name, formula in formulas.items():
        if name in varying and not any(g.factor == (subject,) for g in formula.groups):
            result[name] = parse_formula(name, formula.text + subject_term(subject), trials)
    return result


def note_missing_slopes(
    formulas: Mapping[str, Formula], subject: str, trials: pd.DataFrame
) -> None:
    found = []
    for name, formula in formulas.items():
        effects = " ".join(g.effects for g in formula.groups if subject in g.factor)
        sloped = {use.column for use in formula.uses_in(effects).values()}
        for column in dict.fromkeys(use.column for use in formula.uses_in(formula.common).values()):
            if column not in sloped and varies_within(trials, column, [subject]):
                found.append((name, column))
    # Where subjects' numbers restart in each group, `check_labels` gives the right advice.
    found = [pair for pair in found if not restarts_within(trials, subject, pair[1])]
    if found:
        name, column = found[0]
        as_factor = (
            not is_categorical(trials[column]) and Use(column, True) in formulas[name].uses.values()
        )
        doubts = (other_people_hint(trials, subject, c) for c in dict.fromkeys(c for _, c in found))
        notify(
            f"Every {subject} is taken to have the same effect of "
            f"{listing(f'{c} on {n}' for n, c in found)}, which can make its interval too narrow. "
            f"To let it vary, add ({f'C({column})' if as_factor else column}|{subject}) to the "
            f"formula of {name}, in place of any (1|{subject})."
            f"{next(filter(None, doubts), '')}"
        )


def without_gaps(trials: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    gaps = trials[list(dict.fromkeys(columns))].isna()
    if not (incomplete := gaps.any(axis=1)).any():
        return trials
    counts = listing(f"{name} in {count:,}" for name, count in gaps.sum().items() if count)
    notify(f"Left out {counted(incomplete.sum(), 'trial')} with a missing value: {counts}.")
    return trials[~incomplete]


def resolve_lapse_max(given: Any, trials: pd.DataFrame, task: Task, has_lapses: bool) -> float:
    if given is not None:
        if not isinstance(given, int | float | np.number):
            raise InputError(f"lapse_max must be a time in seconds, not {given!r}.")
        PARAMETERS["lapse_max"].check(float(given))
        if given > LONGEST_LIMIT:
            notify(f"lapse_max is {given:g} seconds. If that is in milliseconds, divide by 1000.")
        return float(given)
    if "rt" not in trials:
        planned = float(task.deadlines(trials).max())
        planned = planned if planned < math.inf else _PLANNED_LAPSE_MAX
        if has_lapses:
            notify(f"The design has no times, so guesses spread over {planned:g} s (lapse_max).")
        return planned
    slowest, usual = float(trials["rt"].max()), float(trials["rt"].quantile(0.99))
    if has_lapses and slowest > 3 * usual:
        notify(
            f"Guesses are spread up to the slowest response, {slowest:g} s, but 99% of the "
            f"responses take under {usual:.3g} s. Consider rt_range= (--rt-range) to leave out "
            "the slowest."
        )
    return slowest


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


def resolve_share(
    family: Family, formulas: Mapping[str, Formula], fixed: Collection[str]
) -> Width | None:
    """A width such as sz has a limit that varies, unless it is one value about a fixed centre."""
    for width in family.process.widths:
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
