"""A model in words."""

import pandas as pd

from ..errors import counted
from ..models.base import BaseModel
from ..models.learning_model import LearningModel


def boundary_labels(model: BaseModel) -> tuple[str, str]:
    """What to call the lower and the upper response."""
    lower, upper = model.trials.attrs.get("labels", ("lower", "upper"))
    return lower, upper


def formula_table(model: BaseModel) -> pd.DataFrame:
    """Each parameter's formula and link, or its fixed value."""
    rows = []
    for name in model.names:
        if regression := model.coefficients.regressions.get(name):
            link = "" if regression.is_bare else regression.link
            share = " of its share of 2·min(z, 1 − z)" * (name == "sz" and model.sz_is_share)
            text = regression.formula.text + " (estimated)" * regression.is_bare
            rows.append((name, text, link + share * bool(link)))
        else:
            rows.append((name, f"fixed at {model.fixed[name]:g}", ""))
    return pd.DataFrame(rows, columns=["parameter", "formula", "link"])


def prior_table(model: BaseModel) -> pd.DataFrame:
    """Each prior under the key that `priors=` takes, so that a row can be typed back."""
    c, rows = model.coefficients, dict[str, str]()
    for k, scalar in enumerate(c.scalars):
        text = ", ".join(filter(None, [str(scalar.prior), c.remark(k)]))
        rows.setdefault(scalar.choice.key, text)
    return pd.DataFrame(list(rows.items()), columns=["name", "prior"])


def task_lines(model: BaseModel) -> list[str]:
    """The trials, the groups, and every setting that changes the likelihood."""
    task, (lower, upper) = model.task, boundary_labels(model)
    groups = {block.group.name: len(block.group.levels) for block in model.coefficients.blocks}
    sizes = [f"{count:,} levels of {name}" for name, count in groups.items()]
    lines = [", ".join([counted(len(model.trials), "trial"), *sizes])]
    if isinstance(model, LearningModel):
        lines += model.learning_lines()
    if "labels" in model.trials.attrs:
        lines.append(f"the upper boundary is '{upper}', and the lower '{lower}'")
    if task.stimulus:
        lines.append(
            "v points to the correct boundary, the upper when {} is {}".format(*task.stimulus)
        )
    if task.deadline is not None:
        lines.append(f"deadline: {task.deadline}{'' if isinstance(task.deadline, str) else ' s'}")
    if task.no_go:
        lines.append(f"the {'upper' if task.no_go == 1 else 'lower'} response has no time (no-go)")
    if task.rt_range:
        lines.append("only times from {:g} to {:g} s are kept".format(*task.rt_range))
    if model.fixed.get("lapse") != 0:
        lines.append(f"guesses spread over 0 to {model.lapse_max:g} s (lapse_max)")
    if model.trial_effects == "sampled":
        lines.append("each trial's drift and noise are sampled")
    lines += [f"{name} is {'' if x else 'non-'}centred" for name, x in model.centred.items()]
    return lines


def _aligned(table: pd.DataFrame) -> list[str]:
    widths = [table[column].str.len().max() for column in table]
    rows = table.itertuples(index=False)
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def describe(model: BaseModel) -> str:
    first, *rest = task_lines(model)
    formulas = formula_table(model)
    formulas["link"] = [link and f"link: {link}" for link in formulas["link"]]
    head = [f"{type(model).__name__} of {first}", *(f"  {line}" for line in rest)]
    return "\n".join(
        [*head, "Formulas", *_aligned(formulas), "Priors", *_aligned(prior_table(model))]
    )
