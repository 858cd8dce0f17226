"""Settings and data that are valid, but are more often a mistake than meant."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..formulas.links import REACH
from ..formulas.prior_keys import AT_MEANS
from ..formulas.regression import far_from_zero
from ..formulas.table_scope import SAME_LABEL, labels_lacking
from ..support.columns import quoted
from ..support.errors import InputError, listing, notify
from ..support.parameters import MILLISECONDS_ABOVE, SECONDS_BELOW
from .arguments import as_mapping
from .label_checks import check_labels
from .specification import Specification

_CHANCE_SDS = 3
_FASTEST_MEDIAN = 0.01  # seconds
_FASTER_AT_MOST = 200  # times the usual subject; another unit makes it 1000


def check_mistakes(spec: Specification, given: Mapping[str, Any]) -> None:
    for name, parameter in spec.parameters.items():
        if parameter.rarely_one and type(given.get(name)) is int and given[name] == 1:
            notify(
                f"{name} is fixed at 1. To estimate it, give the text: {name}='1'. "
                f"{name}=1.0 fixes it without this notice."
            )
    _note_defined(spec, as_mapping("define", given.get("define")))
    _note_signed_twice(spec)
    _note_unpaired_labels(spec)
    _note_priors_in_own_units(spec)
    _note_priors_far_from_the_data(spec)
    _note_priors_without_a_baseline(spec)
    predictors = {n: x for n, x in spec.predictor_columns.items() if spec.is_of_the_design(n)}
    factors = [name for name in spec.factor_columns if spec.is_of_the_design(name)]
    check_labels(spec.table, spec.subject, predictors, factors)
    if not spec.trials.is_design:
        _require_seconds(spec)
        _note_below_chance(spec)


def _note_defined(spec: Specification, define: Mapping[str, Any]) -> None:
    c = spec.coefficients
    for name in (name for name, x in define.items() if type(x) is int and x == 1):
        notify(
            f"{name} is fixed at 1. To estimate it, give the text: {{'{name}': '1'}}. "
            "1.0 fixes it without this notice."
        )
    for name, r in c.regressions.items():
        if name not in define or r.is_bare or r.link != "identity" or not r.fixed_effects.baseline:
            continue
        prior = c.scalars[c.fixed_effects[name][r.fixed_effects.baseline[0]]].prior
        has_effects = r.random_terms or len(r.fixed_effects.baseline) < len(r.fixed_effects.names)
        if has_effects and prior.density.lower >= 0:
            link = "logit" if prior.density.upper <= REACH["logit"][1] else "log"
            notify(
                f"The prior {prior} keeps only the baseline of {name} in its range, and the "
                f"effects can take {name} outside it. To prevent that, give "
                f"links={{'{name}': '{link}'}} (--link {name}={link})."
            )


def _note_unpaired_labels(spec: Specification) -> None:
    """If each of two compared columns has a label that the other lacks, one may be misspelt.

    Further labels in just one of them are usual, as neutral words are in a Stroop task.
    """
    roots = [expression.root for expression in spec.expressions.values()]
    for regression in spec.coefficients.regressions.values():
        roots += [x.root for x in regression.formula.factors.values() if x.root is not None]
    for pair in dict.fromkeys(leaf.value for root in roots for leaf in root.leaves(SAME_LABEL)):
        first, second = (spec.rows[name] for name in pair.columns)
        only_first = labels_lacking(first, second, pair.by_spelling)
        only_second = labels_lacking(second, first, pair.by_spelling)
        if only_first and only_second:
            notify(
                f"In {first.name} == {second.name}, no {first.name} is {quoted(only_second, 4)}, "
                f"and no {second.name} is {quoted(only_first, 4)}.",
                "If these are meant to be equal, spell them alike.",
            )


def _note_signed_twice(spec: Specification) -> None:
    if spec.task.stimulus is None or not (x := spec.expressions.get(spec.process.signed or "")):
        return
    if x.learnt or x.is_in_time:
        return
    value = x.value(dict.fromkeys(x.estimated, 0.7), x.inputs(spec.rows))
    signs = np.broadcast_to(np.sign(np.nan_to_num(value)), len(spec.rows))
    agreement = abs(signs @ spec.task.directions(spec.table)[spec.trial_of_rows])
    if signs.min() < 0 < signs.max() and agreement == np.abs(signs).sum():
        notify(
            f"The sign of '{x.text}' follows the stimulus already, and stimulus= reverses it "
            "again, so that the two cancel. Leave out stimulus=, or write the drift towards the "
            "correct response, as with abs()."
        )


def _note_priors_in_own_units(spec: Specification) -> None:
    c = spec.coefficients
    for name, regression in c.regressions.items():
        if regression.is_bare or regression.link not in ("log", "logit"):
            continue
        for k in c.fixed_effects[name][regression.fixed_effects.baseline]:
            prior = c.scalars[k].prior
            if not prior.own_units and prior.density.lower >= 0:
                least = "1" if regression.link == "log" else "0.5"
                notify(
                    f"The prior {prior} for {c.labels[k]} is on the {regression.link} of {name}, "
                    f"so it keeps {name} above {least}. For a prior in {name}'s own units, give "
                    f"it under the key '{name}'."
                )
                break


def _note_priors_far_from_the_data(spec: Specification) -> None:
    c = spec.coefficients
    far = [
        column
        for column, categorical in spec.predictor_columns.items()
        if not categorical and far_from_zero(spec.rows[column])
    ]
    keys = {s.choice.source: None for s in c.scalars if s.choice.at_zero}
    if far and keys:
        first = next(s.choice for s in c.scalars if s.choice.at_zero)
        notify(
            f"The prior for {listing(keys)} applies where the continuous predictors are 0, which "
            f"for {listing(far)} is far from the data. For a prior at their means, use a key such "
            f"as '{first.variable}{AT_MEANS}'."
        )


def _note_priors_without_a_baseline(spec: Specification) -> None:
    c = spec.coefficients
    for name, regression in c.regressions.items():
        defaults = any(c.scalars[k].choice.is_default for k in c.fixed_effects[name])
        defaults = defaults and regression.parameter.neutral != 1
        if regression.link == "log" and not regression.fixed_effects.baseline and defaults:
            notify(
                f"The formula of {name} has no intercept, and no term with a value for each "
                f"level, so its default priors are those of effects and pull {name} towards 1. "
                f"Keep the intercept, or give the coefficients priors on the log of {name}."
            )


def _require_seconds(spec: Specification) -> None:
    rt = spec.table["rt"]
    c = spec.coefficients
    if rt.median() < _FASTEST_MEDIAN:
        notify(
            f"The median time is only {rt.median():.2g} s. If the times were divided by 1000 after "
            "read_trials had converted them to seconds, leave that step out."
        )
    if spec.subject:
        medians = rt.groupby(spec.table[spec.subject], observed=True).median()
        if medians.min() < SECONDS_BELOW and len(slow := medians[medians > MILLISECONDS_ABOVE]):
            raise InputError(
                f"The median time of {spec.subject} {listing(slow.index, 5)} is "
                f"{slow.iloc[0]:.0f}, and that of others is {medians.min():.2g}. Some times are in "
                "milliseconds: divide those by 1000."
            )
        if len(fast := medians[medians < medians.median() / _FASTER_AT_MOST]):
            raise InputError(
                f"The median time of {spec.subject} {listing(fast.index, 5)} is "
                f"{fast.iloc[0]:.2g} s, and that of others is {medians.median():.2g} s. Those "
                "times were in seconds among milliseconds: multiply them by 1000."
            )
    least = spec.fixed.get("t", 0.0)
    if "t" in c.regressions and c.regressions["t"].fixed_effects.baseline:
        scalar = c.scalars[c.fixed_effects["t"][c.regressions["t"].fixed_effects.baseline][0]]
        least = scalar.density.lower if scalar.prior.own_units else 0.0
    if least > rt.median():
        cause = "is fixed at" if "t" in spec.fixed else "has a prior that begins at"
        raise InputError(
            f"t {cause} {least:g} s, but half of the responses took under {rt.median():.3g} s. "
            "Give a lower t, in seconds."
        )


def _note_below_chance(spec: Specification) -> None:
    if spec.task.stimulus is None or spec.task.no_go:
        return
    outcomes = spec.task.outcomes(spec.table["response"], spec.task.correct(spec.table))
    correct, errors = np.bincount(outcomes, minlength=2)[:2]
    wrong = len(spec.task.responses.codes) - 1
    column, *level = spec.task.stimulus
    if errors - wrong * correct > _CHANCE_SDS * (wrong * (correct + errors)) ** 0.5:
        how = f"{column} names the correct one. Check stimulus= (--stimulus)."
        if level:
            how = (
                f"the upper boundary is correct when {column} is {level[0]}. Check stimulus= "
                "(--stimulus) and upper= (--upper)."
            )
        notify(f"Only {correct / (correct + errors):.0%} of the responses are correct if {how}")
