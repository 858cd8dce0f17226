"""One HTML file that says whether to trust a fit, and what it found."""

import base64
import functools
import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..inference.verdict import Verdict
from ..models.base import BaseModel, OwnFigure
from ..results.base_fit import BaseFit
from ..results.cells import (
    USUAL_PANELS,
    beside,
    cells_against,
    conditions,
    grouping_columns,
    numbers,
    split,
    with_columns,
    with_numbers,
)
from ..results.correlations import pairs_of
from ..results.curves import Averaging, Curves, Sets
from ..results.estimates import by_own_conditions
from ..results.fit import Fit
from ..results.hypotheses import Hypotheses
from ..results.hypothesis_table import for_reading
from ..results.population import population_by_own_conditions
from ..results.predictive import RESULTS, tabulate
from ..results.pymc_fit import MOST_SHOWN, PymcFit
from ..results.replicates import DRAWS, Replicates, replicate
from ..results.sensitivity import SENSITIVE, prior_sensitivity
from ..results.simulations import require_any_fit, require_fit
from ..results.splits import default_splits
from ..results.statistics import Outcomes
from ..specification.describe import formula_table, prior_table, task_lines
from ..specification.design import Design
from ..specification.learning_in_words import description
from ..specification.people import has_subjects, subject_columns
from ..support.arrays import Indices
from ..support.errors import ConvergenceWarning, InputError, collecting_notices, counted, listing
from ..support.files import Location, prepare_file, require_same_kind, write_file
from ..support.levels import label
from . import curve_plots as curves
from . import predictions
from .correlation_plots import plot_correlations
from .effects import plot_effect
from .estimate_plots import plot_parameters, plot_priors
from .learning_plots import learning_curves
from .methods import methods, pymc_methods
from .psychometric import psychometric_figure
from .style import as_png

_MOST_ROWS = 400
_MOST_SUBJECT_ROWS = 10_000
_MOST_FLAGGED_ROWS = 30
_DESCRIBED = {"share": "share of ", "rt 50%": "median RT (s) of ", "mean rating": "mean rating of "}
_DPI = 130
_SCREEN_DPI = 100


@dataclass(frozen=True)
class _Table:
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    left_out: int


@dataclass(frozen=True)
class _Picture:
    caption: str
    png: str
    width: int


def write_report(
    fit: BaseFit, path: Location, *, hypotheses: Hypotheses | None = None, overwrite: bool = False
) -> None:
    """Write one HTML file: the verdict, data, model, priors, estimates, checks and methods.

    The file holds its own pictures, and needs no network and no script. `hypotheses` adds the
    table that `fit.hypothesis` gives for them, which a fit from `from_pymc` cannot have. A report
    that is already there is replaced only with `overwrite=True`.
    """
    require_any_fit(fit)
    target = prepare_file(path, overwrite)
    require_same_kind(target, "a report", (".html", ".htm"), b"<!DOCTYPE html>")
    write_file(target, report_content(fit, hypotheses), overwrite)


def report_content(fit: BaseFit, hypotheses: Hypotheses | None) -> bytes:
    return _render(fit, hypotheses).encode()


class _Gaps(list[str]):
    """What the page lacks, and why."""

    def attempt[**P, T](
        self, what: str, make: Callable[P, T], *arguments: P.args, **keywords: P.kwargs
    ) -> T | None:
        """A part that passes a limit must not cost the reader the rest."""
        try:
            return make(*arguments, **keywords)
        except InputError as error:
            self.append(f"{what} could not be made. {error}")
            return None


def _render(fit: BaseFit, hypotheses: Hypotheses | None) -> str:
    tested = _hypotheses(require_fit(fit), hypotheses) if hypotheses else None
    verdict = fit.diagnose()
    summary = fit.summary()
    gaps = _Gaps()
    if isinstance(fit, PymcFit):
        own = _of_pymc(fit, verdict)
    else:
        of_formulas = require_fit(fit)
        own = _of_formulas(of_formulas, summary, gaps)
        own["methods"] = methods(of_formulas, verdict, bool(tested))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html.j2").render(
        **own,
        verdict=verdict,
        hypotheses=tested,
        summary=_table(summary.round({"ess_bulk": 0, "ess_tail": 0}).reset_index()),
        check=gaps.attempt("The predictive check", _check, fit),
        prior_picture=gaps.attempt("The figure of the priors", _prior_picture, fit),
        gaps=gaps,
    )


def _of_formulas(fit: Fit[BaseModel], summary: pd.DataFrame, gaps: _Gaps) -> dict[str, Any]:
    """It adds the priors' influence to `summary`."""
    spec = fit.spec
    formulas = formula_table(fit.spec)
    formulas.insert(1, "meaning", [spec.parameters[name].meaning for name in spec.in_results])
    sensitivity = gaps.attempt("The check of the priors", prior_sensitivity, fit)
    sensitive = ""
    if sensitivity is not None:
        summary["prior sensitivity"] = sensitivity
        sensitive = listing(summary.index[sensitivity >= SENSITIVE])
    figures = [*fit.model.figures(fit), *learning_curves(fit)]
    first = [figure for figure in figures if figure.heading]
    later = [figure for figure in figures if not figure.heading]
    opening = None
    if first:
        opening = {"heading": first[0].heading, "pictures": _own_pictures(first, gaps)}
    return {
        "title": f"A fit of {description(spec).title}",
        "pymc": None,
        "opening": opening,
        "own_pictures": _own_pictures(later, gaps),
        "sensitive": sensitive,
        "task": [*task_lines(spec), *fit.run["notices"]],
        "run": fit.run,
        "formulas": _table(formulas),
        "priors": _table(prior_table(spec)),
        "estimates": gaps.attempt("The table of parameters", _estimates, fit),
        "expressions": gaps.attempt("The figures of the formulas", _expressions, fit) or [],
        "people": gaps.attempt("The tables of the population and the subjects", _people, fit),
        "correlations": _correlations(fit),
    }


def _of_pymc(fit: PymcFit, verdict: Verdict) -> dict[str, Any]:
    from ..pymc_backend.foreign import statements

    own = fit.design
    task = [counted(len(own.trials), "trial")]
    if not own.conditions and not own.task.stimulus:
        task.append("The checks pool all conditions. from_pymc(..., by=) names them.")
    return {
        "title": f"A fit of a {own.process.noun} model written in PyMC",
        "pymc": {
            "statements": statements(fit.model, own.observed),
            "picture": _noted(lambda: plot_parameters(fit), "Each variable of the model."),
            "most": MOST_SHOWN,
        },
        "task": task,
        "methods": pymc_methods(fit, verdict),
        **dict.fromkeys(("opening", "sensitive", "correlations", "estimates", "people"), None),
        "expressions": [],
        "own_pictures": [],
    }


def _text(value: Any, digits: int) -> str:
    if isinstance(value, float):
        return "–" if math.isnan(value) else f"{value:,.{digits}f}".replace("-", "−")
    if isinstance(value, bool):
        return "yes" if value else ""
    return str(value)


def _table(frame: pd.DataFrame, most: int = _MOST_ROWS, levels: int = 0) -> _Table:
    """The first `levels` columns hold the user's labels, which are never formatted as numbers."""
    columns = []
    numeric = []
    for index, (name, column) in enumerate(frame.head(most).items()):
        digits = 0 if str(name).startswith("ess_") else 3
        columns.append([label(x) if index < levels else _text(x, digits) for x in column.tolist()])
        numeric.append(index >= levels and column.dtype.kind in "if")
    rows = [list(row) for row in zip(*columns, strict=True)]
    return _Table([*map(str, frame.columns)], rows, numeric, max(len(frame) - most, 0))


def _picture(figure: Figure, caption: str) -> _Picture:
    width = round(figure.get_figwidth() * _SCREEN_DPI)
    return _Picture(caption, base64.b64encode(as_png(figure, _DPI)).decode(), width)


def _noted(draw: Callable[[], Figure], caption: str, function: str = "") -> _Picture:
    """A figure whose notices go into its caption.

    Their remedies name arguments, which the reader of a page cannot give. So it names the
    `function` that draws what was left out.
    """
    with collecting_notices(show=False) as notices:
        figure = draw()
    sentences = [caption, *(notice.finding for notice in notices)]
    if function and any(notice.remedy for notice in notices):
        sentences.append(f"Choose others with {function}.")
    return _picture(figure, " ".join(sentences))


def _estimates(fit: Fit) -> dict[str, Any]:
    table = by_own_conditions(fit.spec, fit.vectors(), fit.spec.regressed)
    caption = "Each estimated parameter, in its own units."
    return {"table": _table(table), "picture": _picture(plot_parameters(fit), caption)}


def _expressions(fit: Fit) -> list[_Picture]:
    """Each parameter that is computed from defined ones, against its first continuous column."""
    pictures = []
    is_categorical = fit.spec.predictor_columns
    for name, expression in fit.spec.expressions.items():
        if expression.estimated and expression.columns and fit.spec.has_one_value(name):
            continuous = [column for column in expression.columns if not is_categorical[column]]
            along = (continuous or list(expression.columns))[0]
            draw = functools.partial(plot_effect, fit, name, along)
            pictures.append(_noted(draw, f"{name} = {expression.text}."))
    return pictures


def _correlations(fit: Fit) -> dict[str, Any] | None:
    if not any(pairs_of(fit.spec)):
        return None
    caption = "Each pair of effects, as deviations from the typical value."
    picture = _noted(lambda: plot_correlations(fit), caption, "plot_correlations")
    return {"table": _table(fit.correlations()), "picture": picture}


def _people(fit: Fit) -> dict[str, Any] | None:
    if not has_subjects(fit.spec):
        return None
    with collecting_notices(show=False) as notices:
        population = population_by_own_conditions(fit.spec, fit.vectors())
        subjects = fit.subjects()
    labels = sum(name in fit.spec.table and name not in fit.spec.names for name in subjects)
    return {
        "population": _table(population),
        "subjects": _table(subjects, _MOST_SUBJECT_ROWS, labels),
        "notices": notices,
    }


def _hypotheses(fit: Fit, hypotheses: Hypotheses) -> dict[str, Any]:
    with collecting_notices(show=False) as notices, warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the page begins with the verdict
        table = for_reading(fit.hypothesis(hypotheses))
    return {"table": _table(table), "notices": notices}


def _prior_picture(fit: BaseFit) -> _Picture:
    caption = "Prior and posterior of each coefficient, each scaled to its own peak."
    return _noted(lambda: plot_priors(fit), caption, "plot_priors")


def _against_numbers(spec: Design) -> Iterator[Sets]:
    """For each predictor of over two numbers, even if a formula takes them for categories."""
    usual = conditions(spec)
    for x in [*numbers(spec), *(name for name in usual if name not in spec.task.columns)]:
        column = spec.table[x]
        if column.dtype.kind in "iuf" and column.notna().all() and column.nunique() > 2:
            cells = cells_against(spec.table, x, beside(spec, x, usual), grouping_columns(spec))
            yield Sets(Averaging(spec.trials, spec.task, cells, ()))


def _check(fit: BaseFit) -> dict[str, Any]:
    spec = fit.design
    splits = default_splits(spec)
    predictors = [*conditions(spec), *numbers(spec)]
    columns = with_columns(spec, [], conditions(spec), USUAL_PANELS)
    drawn = split(spec, with_numbers(spec, columns, numbers(spec)))
    sets = Sets(Averaging(spec.trials, spec.task, drawn, subject_columns(spec)))
    functions = [*_against_numbers(spec)]

    def watch(outcomes: Outcomes, order: Indices) -> None:
        for each in (sets, *functions):
            each.add(outcomes, order)

    shown, *found = replicate(fit, [drawn, *splits.every], DRAWS, 0, drawn, watch)
    with collecting_notices(show=False):
        table = tabulate(found, len(splits.pooled))
    levels = len(table.columns) - len(RESULTS)
    by_subject = bool(splits.by_subject)
    rows_per_cell = len(table) // sum(map(len, splits.every))
    is_pooled = table.index < rows_per_cell * sum(map(len, splits.pooled))
    pooled = table[is_pooled]
    pooled_levels = levels
    if by_subject:  # the first column is then the subjects'
        pooled = pooled.iloc[:, 1:]
        pooled_levels -= 1
    flagged = table[table["misfit"]]
    # The data are described by the conditions, and by each other predictor alone.
    is_plain = [k == 0 or len(cells.columns) == 1 for k, cells in enumerate(splits.pooled)]
    plain = pooled[np.repeat(is_plain, [rows_per_cell * len(cells) for cells in splits.pooled])]
    described = plain[plain["statistic"].isin([*_DESCRIBED])].iloc[:, :-4]
    pictures = [
        *map(_psychometric_picture, functions),
        *_pictures(shown, sets, [name for name in predictors if name not in drawn.columns]),
    ]
    if by_subject:
        caption = "Observed against predicted, for each subject, condition and response."
        pictures.append(_picture(predictions.agreement(table[~is_pooled]), caption))
    return {
        "draws": DRAWS,
        "rows": counted(int(table["observed"].notna().sum()), "statistic"),
        "count": len(flagged),
        "pooled_count": int(pooled["misfit"].sum()),
        "by_subject": by_subject,
        "flagged": _table(flagged.drop(columns="misfit"), _MOST_FLAGGED_ROWS, levels),
        "pooled": _table(pooled, levels=pooled_levels),
        "data": _table(_described(described), levels=pooled_levels),
        "pictures": pictures,
    }


def _psychometric_picture(sets: Sets) -> _Picture:
    figure = psychometric_figure(Curves(sets.averaging, {None: sets}))
    return _picture(figure, f"Choices and times against {sets.averaging.cells.columns[0]}.")


def _own_pictures(figures: list[OwnFigure], gaps: _Gaps) -> list[_Picture]:
    """Of those figures of a family that can be made."""
    pictures = [gaps.attempt(each.name, _noted, each.draw, each.caption) for each in figures]
    return [picture for picture in pictures if picture is not None]


def _described(rows: pd.DataFrame) -> pd.DataFrame:
    """The observed shares and medians, with a row for each condition."""
    kinds = rows["statistic"].map(_DESCRIBED)
    names = (kinds + rows["response"]).drop_duplicates().tolist()
    cells = rows.iloc[:: len(names)].drop(columns=["statistic", "response", "observed"])
    values = pd.DataFrame(rows["observed"].to_numpy().reshape(len(cells), -1), cells.index, names)
    return pd.concat([cells, values], axis=1)


def _pictures(one: Replicates, sets: Sets, left_out: list[str]) -> Iterator[_Picture]:
    pooled = f" This figure and the like pool over {listing(left_out)}." if left_out else ""
    yield _picture(
        predictions.distributions(one), "The distribution of each response's times." + pooled
    )
    figures = {
        curves.quantile_figure: "Each response's RT quantiles against its share of the trials.",
        curves.choice_figure: "Choices, from the fastest fifth of the responses to the slowest.",
        curves.delta_figure: "How the difference between conditions changes with response time.",
    }
    for draw, caption in figures.items():
        try:
            yield _noted(functools.partial(draw, Curves(sets.averaging, {None: sets})), caption)
        except InputError:  # the design has no such figure, as with one condition for a delta plot
            continue
