"""From a model's arguments to its specification, and to and from the record that a fit saves."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from types import MappingProxyType
from typing import Any

import pandas as pd

from ..formulas.coefficients import Coefficients
from ..formulas.formula import Formula
from ..formulas.prior_keys import chosen_priors
from ..formulas.priors import Prior
from ..formulas.regression import build_regression
from ..formulas.saved_terms import terms_from, terms_record
from ..learning.arguments import Learning
from ..likelihood.input_maps import rows_in
from ..likelihood.ranges import Width
from ..likelihood.task import Task, make_task
from ..support.columns import find_column
from ..support.errors import InputError, collecting_notices, listing
from ..support.parameters import CONTAMINANTS
from ..trials.trials import Trials
from . import arguments, random_effects
from .default_contaminants import called_for, guess_time_prior
from .definitions import Definitions, read_definitions
from .learning import learner_of, learning_record, refuse_what_was_not_seen, written_rule
from .learning_checks import check_learning
from .omissions import recorded_trials, subject_codes
from .rows import table_of_rows, with_added_columns
from .specification import Family, FamilyWithRatings, Specification, all_parameters
from .written_rules import WrittenRule

_OF_THE_TASK = {"deadline", "lapse_max"}


def specify(
    family: Family, whole: Trials, given: Mapping[str, Any], is_settled: bool = False
) -> Specification:
    """`given` has the arguments by name, and what it lacks is None.

    A parameter that it lacks takes its neutral value, if it has one. If the arguments `is_settled`,
    as those of a record are, no random effect is added to them.
    """
    if isinstance(family, FamilyWithRatings):
        whole = whole.with_ratings(family.ratings)
    task = _task(family, whole, given)
    named = _named_parameters(family, given)
    subject = given.get("subject")
    subject = None if subject is None else find_column(whole.table, subject, "subject")

    # The formulas decide which trials are complete.
    model, rule = _first_reading(family, whole, task, named, given)
    learning_subject = given.get("learning_subject", subject)
    learner = learner_of(family, model, rule, whole.table, task, learning_subject)
    if learner is not None:
        refuse_what_was_not_seen(model, learner, whole.outcome_columns)
    used = [*filter(None, [subject]), *model.columns, *task.columns]
    of_rule = learner.rule.columns if learner else []
    trials = arguments.without_gaps(whole, [name for name in used if name in whole.table])
    task, trials = recorded_trials(task, trials, subject, used, given)
    family = family.fitting(trials, whole, task)
    if learner is not None:
        learner = learner.fitting(trials, whole, task, used, given.get("left_out"))
    if not len(trials) or (not trials.is_design and trials.table["rt"].isna().all()):
        raise InputError("No trial with a response time is left to fit. See the notices above.")

    # The trials decide the contaminants, and a level may have gone with the trials left out.
    maps = family.input_maps(trials, task, False)
    rows = table_of_rows(rows_in(maps), trials, [*used, *of_rule])
    named = {name: x for name, x in named.items() if name not in CONTAMINANTS}
    subjects = subject_codes(trials.table, subject)
    named |= called_for(given, trials, subjects, subject)
    model = read_definitions(family, named, given.get("define"), rows, rule)
    if named["fast_guess"] != 0 and given.get("fast_guess") is given.get("guess_time") is None:
        early = replace(model.parameters["guess_time"], prior=guess_time_prior(trials, subjects))
        model = replace(model, parameters={**model.parameters, "guess_time": early})
    for expression in model.expressions.values():
        expression.inputs(rows)  # which refuses what is not a finite number
    neutral = family.process.neutral  # also for what the process has and the family leaves out
    fixed = model.fixed | {n: x for n, x in neutral.items() if n not in {*named, *_OF_THE_TASK}}
    task = replace(task, contaminants=_in_use(fixed))

    formulas = model.formulas
    links = arguments.as_mapping("links", given.get("links"))
    if subject and not is_settled:
        formulas, own_links = _with_subject(subject, model, rows, given)
        links = own_links | links
    share = arguments.resolve_share(family.process, formulas, fixed)
    model = replace(model, fixed=fixed, formulas=formulas)
    coefficients = _coefficients(family, rows, model, share, {**given, "links": links})
    has_lapses = fixed.get("lapse") != 0
    written = given.get("written", {}) if is_settled else _completed(model, given)
    spec = Specification(
        family=family,
        trials=trials,
        task=task,
        subject=subject,
        parameters=MappingProxyType(model.parameters),
        fixed=MappingProxyType(fixed),
        expressions=MappingProxyType(model.expressions),
        coefficients=coefficients,
        share=share,
        lapse_max=arguments.resolve_lapse_max(given.get("lapse_max"), trials, task, has_lapses),
        centred=MappingProxyType(arguments.resolve_centred(given.get("centred"), coefficients)),
        written=MappingProxyType(written),
        whole_runs=given.get("own_choices", False),
        learner=learner,
    )
    _require_one_value_for_a_trial(spec)
    check_learning(spec)
    family.check(spec)
    return spec


def _task(family: Family, trials: Trials, given: Mapping[str, Any]) -> Task:
    settings = {name: given.get(name) for name in ("stimulus", "deadline", "no_go", "rt_range")}
    task = replace(make_task(family.process, trials, **settings), baseline=family.baseline)
    return task.within(*cut_offs) if (cut_offs := given.get("cut_offs")) else task


def _named_parameters(family: Family, given: Mapping[str, Any]) -> dict[str, Any]:
    """The formula or number of each parameter that has one, before the trials have their say."""
    defaults = family.defaults(given)
    own = family.record()
    named = {}
    for name, parameter in family.parameters.items():
        value = given.get(name, parameter.neutral)
        value = defaults.get(name) if value is None or name in own else value
        if name in given or value is not None:
            named[name] = value
    return named | {name: given[name] for name in CONTAMINANTS if given.get(name) is not None}


def _first_reading(
    family: Family, trials: Trials, task: Task, named: Mapping[str, Any], given: Mapping[str, Any]
) -> tuple[Definitions, WrittenRule | None]:
    """Of the formulas and any rule, on the whole table."""
    is_complete = trials.table[task.columns].notna().all(axis=1).to_numpy()
    complete = trials if is_complete.all() else trials.take(is_complete)
    rows = rows_in(family.input_maps(complete, task, False)) if len(complete) else None
    rule = written_rule(given, rows, task)
    table = with_added_columns(rows, trials.table)
    model = read_definitions(family, named, given.get("define"), table, rule)
    added = rows.columns if rows else ()
    model.refuse_outcomes([name for name in trials.outcome_columns if name not in added])
    return model, rule


def _require_one_value_for_a_trial(spec: Specification) -> None:
    if (rows := rows_in(spec.input_maps)) is None:
        return
    for name in all_parameters(spec.family):
        named = [column for column in rows.columns if column in spec.depends_on(name)]
        if named and name not in rows.parameters:
            raise InputError(
                f"{name} belongs to the whole trial, so it cannot depend on {named[0]}. Only "
                f"{listing(rows.parameters)} can differ between the {rows.noun}s."
            )


def _with_subject(
    subject: str, model: Definitions, rows: pd.DataFrame, given: Mapping[str, Any]
) -> tuple[dict[str, Formula], dict[str, str]]:
    """The formulas with the subjects' effects, and links for defined parameters that had none."""
    varying = random_effects.varying(model.parameters, subject, model.formulas, model.expressions)
    defined = (name for name in model.formulas if model.parameters[name].is_defined)
    bare = [name for name in defined if name in varying and model.formulas[name].text == "1"]
    links = arguments.links_in_range(bare, arguments.as_mapping("priors", given.get("priors")))
    random_effects.note_slopes(model.formulas, subject, rows)
    return random_effects.with_subject(model.formulas, subject, varying, rows), links


def _in_use(fixed: Mapping[str, float]) -> tuple[str, ...]:
    """The contaminants that the model has."""
    omissions = () if fixed.get("omission") == 0 else ("omission",)
    if fixed.get("fast_guess") != 0:
        return (*omissions, "fast_guess", "guess_time")
    if "guess_time" not in fixed:
        raise InputError(
            "guess_time is the time of fast guesses, and this model has none. Give fast_guess='1' "
            "(--fast-guess 1) too, or leave it out."
        )
    return omissions


def _completed(model: Definitions, given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that were left to a default, and formulas before `subject=` added to them."""
    own = {**given, **arguments.as_mapping("define", given.get("define"))}
    left_open = {name: None for name in (*model.parameters, "lapse_max") if own.get(name) is None}
    texts = {name: own[name] for name in model.formulas if name not in left_open}
    return left_open | {n: x for n, x in texts.items() if x != model.formulas[n].text}


def _coefficients(
    family: Family,
    rows: pd.DataFrame,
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
        saved = terms_from(given.get("terms", {}).get(name, ()), formula, rows)
        regressions.append(build_regression(parameter, formula, links[name], rows, saved))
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
        for k in variable.indices.flat
    }
    terms = {name: terms_record(c.regressions[name]) for name in spec.outdated}
    return {
        **spec.as_arguments({name: spec.given(name) for name in spec.names}),
        **spec.family.record(),
        **learning_record(spec),
        **spec.task.record(),
        "subject": spec.subject,
        "lapse_max": spec.lapse_max,
        "priors": priors,
        "links": {name: r.link for name, r in c.regressions.items()},
        "centred": dict(spec.centred),
        "written": dict(spec.written),
        **({"terms": terms} if terms else {}),
        **({"own_choices": True} if spec.whole_runs else {}),
    }


def restore(
    family: Family, trials: Trials, record: Mapping[str, Any], **changes: Any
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
    if "learning" in record:
        given["learning"] = Learning(**record["learning"])
    with collecting_notices(show=False):
        return specify(family, trials, given, is_settled=True)


def respecify(spec: Specification, trials: Trials, **changes: Any) -> Specification:
    """The same model, with the same priors and `lapse_max`, on other trials."""
    return restore(spec.family, trials, record_of(spec), **changes)


def formulas_for_one_subject(spec: Specification) -> dict[str, str]:
    """The formulas without the terms that `subject=` added."""
    texts = {name: r.formula.text for name, r in spec.coefficients.regressions.items()}
    if not spec.subject:
        return texts
    return {name: random_effects.without_subjects(x, spec.subject) for name, x in texts.items()}


def for_one_subject(spec: Specification, trials: Trials) -> Specification:
    """The model of one subject's trials. Default priors are scaled to those trials."""
    c = spec.coefficients
    priors = chosen_priors(
        c.scalars[k].choice for indices in c.fixed_effects.values() for k in indices
    )
    alone = {"subject": None, "centred": None, "priors": priors}
    given = {name: spec.given(name) for name in spec.names} | formulas_for_one_subject(spec)
    return respecify(spec, trials, **alone, **spec.as_arguments(given))
