"""The arguments of a model that has only its specification, as one from a saved fit does."""

from collections.abc import Collection
from typing import Any

from ..errors import InputError, listing, notify
from ..regression.prior_keys import chosen_priors
from .arguments import subject_term
from .specification import Specification

_RECORDING = ("deadline", "no_go", "rt_range")


def _as_given(spec: Specification, name: str) -> str | float:
    """A formula is without the term that `subject=` would add again."""
    if not (regression := spec.coefficients.regressions.get(name)):
        return spec.given(name)
    terms = [group for group in regression.groups if group.factor == (spec.subject,)]
    if spec.subject and name in spec.family.varies_by_subject and len(terms) == 1:
        return regression.formula.text.removesuffix(subject_term(spec.subject))
    return regression.formula.text


def _unless_default(spec: Specification, name: str) -> str | float | None:
    given = _as_given(spec, name)
    is_default = name not in spec.defined and given == spec.family.default_of(name, spec.task)
    return None if is_default else given


def arguments_of(spec: Specification) -> dict[str, Any]:
    """What has its default value is left to the default, so that it follows any change."""
    c, parameters = spec.coefficients, spec.parameters
    is_default = "rt" in spec.trials and spec.lapse_max == spec.trials["rt"].max()
    return {
        **spec.as_arguments({name: _unless_default(spec, name) for name in spec.names}),
        **spec.family.record(),
        **spec.task.record(),
        "trials": spec.trials,
        "subject": spec.subject,
        "lapse_max": None if is_default else spec.lapse_max,
        "priors": chosen_priors(scalar.choice for scalar in c.scalars),
        "links": {n: r.link for n, r in c.regressions.items() if r.link != parameters[n].link},
        "centred": dict(spec.centred),
    }


def check_kept_trials(spec: Specification, changed: Collection[str]) -> None:
    """A specification has its trials as they were fitted, and not as they were given."""
    if "rt" not in spec.trials:
        return
    if names := [x for x in _RECORDING if x in changed and getattr(spec.task, x) is not None]:
        raise InputError(
            f"This model holds its trials as they were after {listing(names)} was applied, so it "
            "cannot change that. Give the whole table too, as in update(trials=trials, ...)."
        )
    if earlier := [text for text in spec.notices if text.startswith("Left out")]:
        notify(
            f"This model holds only the trials that were fitted. {earlier[0]} To start from the "
            "whole table, give trials= too."
        )
