"""From a model's arguments to its specification, and to and from the record that a fit saves."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from types import MappingProxyType
from typing import Any

import pandas as pd

from ..families.race.identification import require_fixed_scale, require_one_value_for_a_trial
from ..formulas.coefficients import Coefficients
from ..formulas.formula import Formula
from ..formulas.prior_keys import chosen_priors
from ..formulas.priors import Prior
from ..formulas.regression import build_regression
from ..formulas.saved_terms import terms_from, terms_record
from ..likelihood.ranges import Width
from ..likelihood.task import make_task
from ..support.columns import find_column
from ..support.errors import InputError, collecting_notices
from ..support.parameters import CONTAMINANTS
from . import arguments, random_effects
from .contaminants import called_for
from .definitions import Definitions, read_definitions
from .family import Family
from .omissions import recorded_trials, subject_codes
from .rows import rows_of, with_added_columns
from .specification import Specification

_OF_THE_TASK = {"deadline", "lapse_max"}


def specify(
    family: Family, table: pd.DataFrame, given: Mapping[str, Any], is_settled: bool = False
) -> Specification:
    """`table` is checked. `given` has the arguments by name, and what it lacks is None.

    A parameter that it lacks takes its neutral value, if it has one. If the arguments `is_settled`,
    as those of a record are, no random effect is added to them.
    """
    settings = (given.get(name) for name in ("stimulus", "deadline", "no_go", "rt_range"))
    task = replace(make_task(family.process, table, *settings), baseline=family.baseline)
    task = task.within(*cut_offs) if (cut_offs := given.get("cut_offs")) else task
    parameters = {name: given.get(name, p.neutral) for name, p in family.parameters.items()}
    parameters |= {
        name: family.default_of(name, task, given) for name, x in parameters.items() if x is None
    }
    named = {name: x for name, x in parameters.items() if name in given or x is not None}
    stated = {name: given[name] for name in CONTAMINANTS if given.get(name) is not None}
    columns = with_added_columns(family, task, table)
    model = read_definitions(family, named | stated, given.get("define"), columns)
    subject = given.get("subject")
    subject = None if subject is None else find_column(table, subject, "subject")

    used = [*filter(None, [subject]), *model.columns, *task.columns]
    trials = arguments.without_gaps(table, [name for name in used if name in table])
    task, trials = recorded_trials(task, trials, subject, used, given)
    family = family.fitting(trials, table, task)
    if not len(trials) or ("rt" in trials and trials["rt"].isna().all()):
        raise InputError("No trial with a response time is left to fit. See the notices above.")

    # The trials decide the contaminants, and a level may have gone with the trials left out.
    rows = rows_of(family, task, trials, used)
    named |= called_for(given, trials, subject_codes(trials, subject), subject)
    model = read_definitions(family, named, given.get("define"), rows)
    for expression in model.expressions.values():
        expression.inputs(rows)  # which refuses what is not a finite number
    neutral = family.process.neutral  # also for what the process has and the family leaves out
    fixed = model.fixed | {n: x for n, x in neutral.items() if n not in {*named, *_OF_THE_TASK}}
    task = replace(task, contaminants=_in_use(fixed))
    formulas = model.formulas
    links = arguments.as_mapping("links", given.get("links"))
    if subject and not is_settled:
        formulas, own_links = _with_subject(family, subject, model, rows, given)
        links = own_links | links
    share = arguments.resolve_share(family, formulas, fixed)
    model = replace(model, fixed=fixed, formulas=formulas)
    coefficients = _coefficients(family, rows, model, share, {**given, "links": links})
    has_lapses = fixed.get("lapse") != 0
    lapse_max = arguments.resolve_lapse_max(given.get("lapse_max"), trials, task, has_lapses)
    centred = MappingProxyType(arguments.resolve_centred(given.get("centred"), coefficients))
    family.check(trials, task, fixed)
    spec = Specification(
        family,
        trials,
        task,
        subject,
        MappingProxyType(model.parameters),
        MappingProxyType(fixed),
        MappingProxyType(model.expressions),
        coefficients,
        share,
        lapse_max,
        centred,
        MappingProxyType(given.get("written", {}) if is_settled else _completed(model, given)),
    )
    family.check_cells(len(trials), spec.cells_of)
    require_one_value_for_a_trial(spec)
    require_fixed_scale(spec)
    return spec


def _with_subject(
    family: Family, subject: str, model: Definitions, rows: pd.DataFrame, given: Mapping[str, Any]
) -> tuple[dict[str, Formula], dict[str, str]]:
    """The formulas with the subjects' effects, and links for defined parameters that had none."""
    varying = random_effects.varying(family, subject, model.formulas, model.expressions)
    defined = (name for name in model.formulas if model.parameters[name].is_defined)
    bare = [name for name in defined if name in varying and model.formulas[name].text == "1"]
    links = arguments.links_in_range(bare, arguments.as_mapping("priors", given.get("priors")))
    random_effects.note_slopes(model.formulas, subject, rows)
    return random_effects.with_subject(model.formulas, subject, varying, rows), links


def _in_use(fixed: Mapping[str, float]) -> tuple[str, ...]:
    omits, guesses = (fixed.get(name) != 0 for name in ("omission", "fast_guess"))
    if not guesses and "guess_time" not in fixed:
        raise InputError(
            "guess_time is the time of fast guesses, and this model has none. Give fast_guess='1' "
            "(--fast-guess 1) too, or leave it out."
        )
    return ("omission",) * omits + ("fast_guess", "guess_time") * guesses


def _completed(model: Definitions, given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that were left to a default, and formulas before `subject=` added to them."""
    own = {**given, **arguments.as_mapping("define", given.get("define"))}
    left_open = {name: None for name in (*model.parameters, "lapse_max") if own.get(name) is None}
    texts = {name: own[name] for name in model.formulas if name not in left_open}
    return left_open | {n: x for n, x in texts.items() if x != model.formulas[n].text}


def _coefficients(
    family: Family,
    trials: pd.DataFrame,
    model: Definitions,
    share: Width | None,
    given: Mapping[str, Any],
) -> Coefficients:
    links = arguments.resolve_links(
        model.parameters, given.get("links"), model.formulas, model.expressions
    )
    regressions = []
    for name, formula in model.formulas.items():
        parameter = model.parameters[name]
        for width in family.process.widths:
            parameter = parameter if width == share else width.narrowed(parameter, model.fixed)
        saved = terms_from(given.get("terms", {}).get(name, ()), formula, trials)
        regressions.append(build_regression(parameter, formula, links[name], trials, saved))
    priors = arguments.as_mapping("priors", given.get("priors"))
    return Coefficients(regressions, priors, {share.name: f"{share.name}_share"} if share else {})


def record_of(spec: Specification) -> dict[str, Any]:
    """Arguments that give this specification whatever the defaults are, in a form fit for JSON."""
    c = spec.coefficients
    priors = {
        variable.name if variable.kind == "corr" else c.labels[k]: {
            field: x for field, x in asdict(c.scalars[k].prior).items() if x != ""
        }
        for variable in c.variables
        if variable.kind != "effect"
        for k in variable.places.flat
    }
    terms = {name: terms_record(c.regressions[name]) for name in spec.outdated}
    return {
        **spec.as_arguments({name: spec.given(name) for name in spec.names}),
        **spec.family.record(),
        **spec.task.record(),
        "subject": spec.subject,
        "lapse_max": spec.lapse_max,
        "priors": priors,
        "links": {name: r.link for name, r in c.regressions.items()},
        "centred": dict(spec.centred),
        "written": dict(spec.written),
        **({"terms": terms} if terms else {}),
    }


def restore(
    family: Family, trials: pd.DataFrame, record: Mapping[str, Any], **changes: Any
) -> Specification:
    """The inverse of `record_of`, for the same trials or others of that design.

    It runs neither the reader nor a default, and the notices were given the first time.
    """
    priors = {
        key: Prior(p["family"], tuple(p["arguments"]), p["own_units"], p.get("at", ""))
        for key, p in record["priors"].items()
    }
    written = {name: x for name, x in record["written"].items() if name not in changes}
    given = {**record, "priors": priors, "written": written, **changes}
    with collecting_notices(show=False):
        return specify(family, trials, given, is_settled=True)


def respecify(spec: Specification, trials: pd.DataFrame, **changes: Any) -> Specification:
    """The same model, with the same priors and `lapse_max`, on other trials."""
    return restore(spec.family, trials, record_of(spec), **changes)


def formulas_for_one_subject(spec: Specification) -> dict[str, str]:
    """The formulas without the terms that `subject=` added."""
    texts = {name: r.formula.text for name, r in spec.coefficients.regressions.items()}
    if not spec.subject:
        return texts
    return {name: random_effects.without_subjects(x, spec.subject) for name, x in texts.items()}


def for_one_subject(spec: Specification, trials: pd.DataFrame) -> Specification:
    """The model of one subject's trials. Default priors are scaled to those trials."""
    c = spec.coefficients
    priors = chosen_priors(c.scalars[k].choice for places in c.common.values() for k in places)
    alone = {"subject": None, "centred": None, "priors": priors}
    given = {name: spec.given(name) for name in spec.names} | formulas_for_one_subject(spec)
    return respecify(spec, trials, **alone, **spec.as_arguments(given))
