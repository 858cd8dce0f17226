"""A model in words."""

import pandas as pd

from ..support import html
from ..support.errors import counted
from .learning_in_words import description
from .specification import Specification


def formula_table(spec: Specification) -> pd.DataFrame:
    """Each parameter's formula and link, or its fixed value."""
    rows = []
    for name in spec.in_results:
        if regression := spec.coefficients.regressions.get(name):
            link = "" if regression.is_bare else regression.link
            if link and spec.share and spec.share.name == name:
                link += f" of its share of {spec.share.most}"
            text = regression.formula.text
            rows.append((name, f"{text} (estimated)" if regression.is_bare else text, link))
        elif name in spec.expressions:
            rows.append((name, spec.expressions[name].text, ""))
        else:
            rows.append((name, f"fixed at {spec.fixed[name]:g}", ""))
    return pd.DataFrame(rows, columns=["parameter", "formula", "link"])


def prior_table(spec: Specification) -> pd.DataFrame:
    """Each prior under the key that `priors=` takes, so that a row can be typed back."""
    c = spec.coefficients
    rows = dict[str, str]()
    for k, scalar in enumerate(c.scalars):
        text = ", ".join(filter(None, [str(scalar.prior), c.remark(k)]))
        rows.setdefault(scalar.choice.key, text)
    return pd.DataFrame(list(rows.items()), columns=["name", "prior"])


def task_lines(spec: Specification) -> list[str]:
    """The trials, the grouping factors, and every setting that changes the likelihood."""
    task = spec.task
    groups = {
        block.random_term.name: len(block.random_term.levels) for block in spec.coefficients.blocks
    }
    sizes = [f"{count:,} levels of {name}" for name, count in groups.items()]
    lines = [", ".join([counted(len(spec.trials), "trial"), *sizes])]
    lines += description(spec).lines
    if task.deadline is not None:
        lines.append(f"deadline: {task.deadline}{'' if isinstance(task.deadline, str) else ' s'}")
    if task.censored_at:
        lines.append(f"a trial with no response by {task.censored_at:g} s is an omission")
    if task.censored_by:
        lines.append(f"so is one with none by {task.earlier_limits}")
    if task.no_go:
        lines.append(f"the {task.responses.name_of(task.no_go)} response has no time (no-go)")
    if task.rt_range:
        lines.append("only times from {:g} to {:g} s are fitted".format(*task.rt_range))
    if spec.fixed.get("lapse") != 0:
        lines.append(f"guesses spread over 0 to {spec.lapse_max:g} s (lapse_max)")
    lines += [f"{name} is {'' if x else 'non-'}centred" for name, x in spec.centred.items()]
    return lines


def _aligned(table: pd.DataFrame) -> list[str]:
    widths = [table[column].str.len().max() for column in table]
    rows = table.itertuples(index=False)
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def opening_lines(spec: Specification) -> list[str]:
    first, *rest = task_lines(spec)
    return [f"{spec.family.kind} of {first}", *rest]


def describe_in_html(spec: Specification) -> str:
    first, *rest = opening_lines(spec)
    parts = [html.heading(first), html.bullets(rest)]
    parts += [html.heading("Formulas"), html.table(formula_table(spec))]
    return html.whole(*parts, html.heading("Priors"), html.table(prior_table(spec)))


def describe(spec: Specification) -> str:
    first, *rest = opening_lines(spec)
    formulas = formula_table(spec)
    formulas["link"] = [link and f"link: {link}" for link in formulas["link"]]
    head = [first, *(f"  {line}" for line in rest)]
    return "\n".join(
        [*head, "Formulas", *_aligned(formulas), "Priors", *_aligned(prior_table(spec))]
    )
