"""The arguments of a model that has only its specification, as one from a saved fit does."""

from collections.abc import Collection, Mapping
from typing import Any

from ..formulas.prior_keys import chosen_priors
from ..support.errors import LEFT_OUT, InputError, listing, notify
from .arguments import as_mapping
from .random_effects import as_written, varying, without_subjects
from .specification import Specification

_CENSORING = ("deadline", "no_go", "rt_range")


def _as_given(spec: Specification, name: str, changed: Collection[str]) -> str | float | None:
    """What was left to a default follows any change. All else stays, whatever today's defaults."""
    if name in spec.written:
        return spec.written[name]
    if not (spec.subject and (regression := spec.coefficients.regressions.get(name))):
        return spec.given(name)
    if "subject" in changed:
        return without_subjects(regression.formula.text, spec.subject)
    formulas = {n: r.formula for n, r in spec.coefficients.regressions.items()}
    varies = name in varying(spec.parameters, spec.subject, formulas, spec.expressions)
    return as_written(regression.formula, spec.subject, varies)


def arguments_of(spec: Specification, changed: Collection[str]) -> dict[str, Any]:
    """Those that give the model again, in view of the names of the `changed` ones."""
    c = spec.coefficients
    parameters = spec.parameters
    task = {name: x for name, x in spec.task.record().items() if name not in spec.task.censored}
    return {
        **spec.as_arguments({name: _as_given(spec, name, changed) for name in spec.names}),
        **spec.family.record(),
        **task,
        **({"learning": spec.learner.written} if spec.learner and spec.learner.written else {}),
        "trials": spec.trials.frame(),
        "subject": spec.subject,
        "lapse_max": spec.written.get("lapse_max", spec.lapse_max),
        "priors": chosen_priors(scalar.choice for scalar in c.scalars),
        "links": {n: r.link for n, r in c.regressions.items() if r.link != parameters[n].link},
        "centred": dict(spec.centred),
    }


def kept_censoring(spec: Specification, changed: Collection[str]) -> dict[str, Any]:
    """The fitted trials no longer show where they were censored, so the new model is told."""
    is_changed = {*changed} & {*_CENSORING, "omission"}
    return {} if is_changed else spec.task.censored


def kept_teaching(spec: Specification) -> dict[str, Any]:
    """The fitted trials lack the rows that only teach, so the new model is given them."""
    return {"left_out": spec.learner.left_out} if spec.learner else {}


def check_kept_trials(spec: Specification, changed: Collection[str]) -> None:
    """A specification has its trials as they were fitted, and not as they were given."""
    if spec.trials.is_design:
        return
    if names := [x for x in _CENSORING if x in changed and getattr(spec.task, x) is not None]:
        raise InputError(
            f"This model holds its trials as they were after {listing(names)} was applied, so it "
            "cannot change that. Give the whole table too, as in update(trials=trials, ...)."
        )
    if earlier := [notice for notice in spec.notices if notice.topic == LEFT_OUT]:
        notify(
            f"This model holds only the trials that were fitted. {earlier[0]} To start from the "
            "whole table, give trials= too."
        )


def note_replaced(before: Mapping[str, Any], changes: Mapping[str, Any]) -> None:
    """Of the keys that are lost when a dict replaces the earlier one."""
    for name, what in {"priors": "priors", "links": "links", "define": "definitions"}.items():
        after = as_mapping(name, changes.get(name))
        lost = [key for key in as_mapping(name, before.get(name)) if key not in after]
        if after and lost:
            notify(f"The new {what} replace all earlier ones, including that of {listing(lost)}.")


def note_changed_st(before: Specification, after: Specification, changed: Collection[str]) -> None:
    """Its default follows other arguments, and a comparison would then test it too."""
    is_fixed = "st" in after.fixed
    if is_fixed != ("st" in before.fixed) and "st" not in changed:
        now, earlier = ("fixed at 0", "'1'") if is_fixed else ("estimated", "0")
        notify(f"In the new model st is {now}, as is its default. st={earlier} keeps it as it was.")
