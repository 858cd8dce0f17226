"""Ratings of which the lowest is the surest would pass for a lack of metacognition."""

import numpy as np
import pandas as pd
from scipy import stats

from ...specification.specification import Specification
from ...support.errors import listing
from ...support.levels import label

_CHANCE = 1e-3  # of a false alarm, for all subjects together
_LEAST_ERRORS = 5
_MOSTLY = 0.65  # the share of upper responses from which they are taken for the correct ones


def _rated(spec: Specification) -> pd.DataFrame:
    """The trials with a rating. There are none if nothing says which responses are correct."""
    observed = spec.trials.observed()
    response, is_rated = observed["response"], observed["rating"] > 0
    correct = spec.task.correct(spec.table)
    if spec.task.stimulus is None and (response[is_rated] == 1).sum() >= _MOSTLY * is_rated.sum():
        correct = np.ones_like(correct)
    columns = {
        "subject": spec.table[spec.subject].to_numpy() if spec.subject else 0,
        "rating": observed["rating"],
        "is_error": response != correct,
    }
    return pd.DataFrame(columns)[is_rated & (correct != 0)]


def _leads_of_errors(rated: pd.DataFrame) -> pd.Series:
    """By subject: the correlation of rating and error times √n, which by chance is about normal."""
    by_subject = rated.groupby("subject")
    centred = rated["rating"] - by_subject["rating"].transform("mean")
    totals = (centred * rated["is_error"]).groupby(rated["subject"]).sum()
    errors, trials = by_subject["is_error"].sum(), by_subject.size()
    variances = by_subject["rating"].var() * errors * (1 - errors / trials)
    is_telling = (errors >= _LEAST_ERRORS) & (2 * errors < trials) & (variances > 0)
    return totals[is_telling] / variances[is_telling] ** 0.5


def reversed_scale(spec: Specification) -> str:
    """A caution if errors have clearly higher ratings, for some subjects or on the whole."""
    ratings = spec.trials.outcome.ratings
    if ratings is None or spec.trials.is_design or (leads := _leads_of_errors(_rated(spec))).empty:
        return ""
    errors = "errors have" if spec.task.stimulus else "the rarer response has"
    finding = f"{errors} higher ratings, so the scale of {ratings.column} may be reversed"
    limit = stats.norm.isf(_CHANCE / (len(leads) + 1))
    if leads.sum() / len(leads) ** 0.5 > limit and not (leads < -limit).any():
        return (
            f"In these data {finding}, and post_time then means nothing. List the levels from the "
            f'least sure, as in rating=("{ratings.column}", {[*ratings.levels[::-1]]!r}).'
        )
    if (leads > limit).any():
        return (
            f"For {spec.subject} {listing(map(label, leads.index[leads > limit]))}, {finding}. "
            "Recode those ratings, so that higher means surer for everyone."
        )
    return ""
