"""The columns that a sum of terms stands for, on the fitted trials or on new ones."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulae import design_matrices, model_description
from formulae.environment import Environment
from formulae.parser import Parser
from formulae.scanner import Scanner

from ..diffusion.jit import Floats
from ..errors import InputError, choices, listing
from .aliasing import aliases, independent_columns
from .formula import Formula
from .levels import distinct_rows, label, labels_of, levels_of

MOST_COLUMNS = 500
MOST_ENTRIES = 200_000_000

_NAMESPACE = {"log": np.log, "exp": np.exp, "sqrt": np.sqrt}
_REMEMBERS = re.compile(r"center|scale|poly|bs")  # these take constants from all the trials


@dataclass(frozen=True)
class Term:
    """`labels` names each of its columns. A plain number's one column needs none."""

    name: str
    labels: tuple[str, ...]
    columns: range

    @property
    def column_names(self) -> list[str]:
        return [f"{self.name}[{text}]" for text in self.labels] or [self.name]


def _among(terms: list[Term], kept: Any) -> list[Term]:
    """The terms, with only the kept columns."""
    result, first = [], 0
    for term in terms:
        labels = tuple(text for text, k in zip(term.labels, term.columns, strict=False) if kept[k])
        if count := int(kept[term.columns].sum()):
            result.append(Term(term.name, labels, range(first, first + count)))
        first += count
    return result


class Design:
    """Terms, with their levels and scaling constants taken from the fitted trials.

    A column that earlier ones determine is left out, as in lme4, and described in `aliased`.
    """

    def __init__(self, parameter: str, formula: Formula, terms: str, trials: pd.DataFrame) -> None:
        self._role = f"the formula of {parameter}"
        self.uses = formula.uses_in(terms)
        self.columns = list(dict.fromkeys(use.column for use in self.uses.values()))
        self.levels = {
            use.column: levels_of(trials[use.column])
            for use in self.uses.values()
            if use.categorical
        }
        for column, levels in self.levels.items():
            if len(levels) == 1:
                raise InputError(
                    f"{column} has the one value '{label(levels[0])}', so its effect on "
                    f"{parameter} cannot be estimated. Leave it out of the formula."
                )
        first, cells = distinct_rows([trials[name] for name in self.columns], len(trials))
        whole = bool(_REMEMBERS.search(terms))
        coded = self._coded(trials if whole else trials.iloc[first])
        try:
            self._matrix = self._evaluate(terms, coded)
        except InputError:
            raise
        except Exception as error:  # formulae raises many kinds, for what are all bad formulas
            cause = formula.named(str(error)).rstrip(".") or "its terms are not joined by +, * or :"
            raise InputError(
                f"The formula of {parameter}, '{formula.text}', cannot be used: {cause}."
            ) from None
        self.terms = self._terms(formula)
        self._all_names = self.names
        # One row for each distinct combination of predictors, and how many trials share it
        self.rows, self.counts = self._every_column(trials.iloc[first]), np.bincount(cells)
        self._kept, self._mixtures = independent_columns(self.rows)
        self.aliased = aliases(self._all_names, self._kept, self._mixtures)
        self.terms, self.rows = _among(self.terms, self._kept), self.rows[:, self._kept]

    @property
    def names(self) -> list[str]:
        return [name for term in self.terms for name in term.column_names]

    def _evaluate(self, terms: str, coded: pd.DataFrame) -> Any:
        parser = Parser(Scanner(terms).scan())
        parser.parse()
        if not parser.at_end():
            raise ValueError
        self._check_size(model_description(terms).common_terms, len(coded))
        with np.errstate(all="ignore"):
            return design_matrices(terms, coded, "error", Environment([_NAMESPACE])).common

    def _check_size(self, terms: list[Any], rows: int) -> None:
        counts = {a: len(self.levels[u.column]) for a, u in self.uses.items() if u.categorical}
        width = sum(math.prod(counts.get(a, 1) for a in term.var_names) for term in terms)
        if width > MOST_COLUMNS or width * rows > MOST_ENTRIES:
            sizes = listing(f"{name} has {len(v):,} levels" for name, v in self.levels.items())
            raise InputError(
                f"In {self._role} there would be about {width:,} coefficients over {rows:,} "
                f"distinct rows. The limits are {MOST_COLUMNS} coefficients and {MOST_ENTRIES:,} "
                f"entries. {sizes + '. ' if sizes else ''}Use fewer terms, write a factor with "
                "many levels as (1|factor), and check that numbers were not read as text."
            )

    def _terms(self, formula: Formula) -> list[Term]:
        terms = []
        for name, place in self._matrix.slices.items() if self._matrix else ():
            columns = range(place.start, place.stop)
            own = [] if name == "Intercept" else self._matrix.terms[name].labels
            labels = tuple(", ".join(re.findall(r"\[(\w+)\]", text)) for text in own)
            names = tuple(self._level_names(text) for text in labels if text)
            if columns:
                terms.append(Term(formula.named(name), names, columns))
        return terms

    def _level_names(self, coded: str) -> str:
        def name(match: re.Match[str]) -> str:
            return label(self.levels[self.uses[match[1]].column][int(match[2])])

        return re.sub(r"(column\d+_)(\d+)", name, coded)

    def _coded(self, trials: pd.DataFrame) -> pd.DataFrame:
        """The columns under their aliases. Levels get aliases too, which sort in their order."""
        coded: dict[str, Any] = {"row": np.arange(len(trials))}
        for alias, use in self.uses.items():
            column = trials[use.column]
            if use.categorical:
                known = [label(level) for level in self.levels[use.column]]
                codes = pd.Index(known).get_indexer(pd.Index(found := labels_of(column)))
                if (codes < 0).any():
                    new = found[codes < 0][0]
                    raise InputError(
                        f"The fitted trials have no {use.column} '{new}', so its effect is not "
                        f"known. {choices(new, known)}"
                    )
                coded[alias] = np.array([f"{alias}{k:06}" for k in range(len(known))])[codes]
            else:
                coded[alias] = pd.to_numeric(column, errors="coerce").to_numpy(
                    float, na_value=np.nan
                )
                if not np.isfinite(coded[alias]).all():
                    bad = np.flatnonzero(~np.isfinite(coded[alias]))[0]
                    raise InputError(
                        f"Column {use.column} must hold finite numbers for {self._role}, but row "
                        f"{column.index[bad]} has '{column.iloc[bad]}'. Correct it or leave it out."
                    )
        return pd.DataFrame(coded)

    def estimable(self, trials: pd.DataFrame) -> Any:
        """Whether the fitted trials determine each row, which aliased columns can prevent."""
        if not self.aliased:
            return np.ones(len(trials), dtype=bool)
        matrix = self._every_column(trials)
        implied = matrix[:, self._kept] @ self._mixtures
        return np.isclose(implied, matrix, atol=1e-6 * np.abs(matrix).max(axis=0) + 1e-9).all(
            axis=1
        )

    def matrix(self, trials: pd.DataFrame) -> Floats:
        if not (known := self.estimable(trials)).all():
            raise InputError(
                f"No fitted trial is like one where {self._where(trials, np.argmin(known))}, so "
                f"{self._role} says nothing about it. Leave out that combination."
            )
        return self._every_column(trials)[:, self._kept]

    def _where(self, trials: pd.DataFrame, row: Any) -> str:
        return listing(f"{name} is {trials[name].iloc[row]}" for name in self.columns)

    def _every_column(self, trials: pd.DataFrame) -> Floats:
        if not self._all_names:
            return np.empty((len(trials), 0))
        with np.errstate(all="ignore"):
            values = self._matrix.evaluate_new_data(self._coded(trials)).design_matrix
        matrix = np.asarray(values, dtype=float).reshape(len(trials), -1)
        if not np.isfinite(matrix).all():
            row, column = np.argwhere(~np.isfinite(matrix))[0]
            raise InputError(
                f"In {self._role}, {self._all_names[column]} is not a finite number where "
                f"{self._where(trials, row)}. "
                "Use another transformation, or leave out those trials."
            )
        return matrix

    @property
    def baseline(self) -> range:
        """The columns that set the parameter's level: the intercept, or a term with all levels."""
        for term in self.terms:
            part = self.rows[:, term.columns]
            if np.isin(part, (0, 1)).all() and (part.sum(axis=1) == 1).all():
                return term.columns
        return range(0)

    def moments(self) -> tuple[Floats, Floats]:
        """Each column's mean and SD over the trials. A column of contrasts counts as 0 and 1."""
        means = np.average(self.rows, axis=0, weights=self.counts) if self.terms else np.empty(0)
        sds = np.sqrt(self.counts @ (self.rows - means) ** 2 / self.counts.sum())
        contrast = np.isin(self.rows, (-1, 0, 1)).all(axis=0)
        return np.where(contrast, 0.0, means), np.where(contrast | (sds == 0), 1.0, sds)
