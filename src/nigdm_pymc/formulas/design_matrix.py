"""The columns that a sum of terms stands for, on the fitted trials or on new ones."""

import ast
import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..support import limits
from ..support.arrays import Floats, Indices
from ..support.errors import InputError, choices, listing
from ..support.levels import distinct_rows, label, labels_of, levels_of
from . import expressions
from .aliasing import aliases, independent_columns
from .centring import Centring, NumericPart, centring
from .expressions import Unreadable
from .factors import Coded, Factor
from .formula import Formula, reading
from .terms import coded, column_count, products

_MOST_SAVED_COLUMNS = 2_000  # format 1 did not count the columns of poly() and bs()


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
    result = []
    first = 0
    for term in terms:
        labels = tuple(text for text, k in zip(term.labels, term.columns, strict=False) if kept[k])
        if count := int(kept[term.columns].sum()):
            result.append(Term(term.name, labels, range(first, first + count)))
        first += count
    return result


def level_codes(column: pd.Series, levels: Sequence[Any]) -> Indices:
    """The place of each value among the fitted levels."""
    known = [label(level) for level in levels]
    codes = pd.Index(known).get_indexer(pd.Index(found := labels_of(column)))
    if (codes < 0).any():
        new = found[codes < 0][0]
        raise InputError(
            f"The fitted trials have no {column.name} '{new}', so its effect is not known. "
            f"{choices(new, known)}"
        )
    return codes


def finite_numbers(column: pd.Series, role: str) -> Floats:
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    if not np.isfinite(values).all():
        bad = np.flatnonzero(~np.isfinite(values))[0]
        raise InputError(
            f"Column {column.name} must hold finite numbers for {role}, but row "
            f"{column.index[bad]} has '{column.iloc[bad]}'. Correct it or leave it out."
        )
    return values


class SavedTerm(NamedTuple):
    """`width` is the number of columns that it names, if an old fit has that wrong."""

    factors: Coded
    width: int | None = None


# For each factor of a term: whether it has every level, and which of its columns is meant
type Column = tuple[tuple[Factor, bool, int], ...]


class DesignMatrix:
    """Terms, with their levels and scaling constants taken from the fitted trials.

    A column that earlier ones determine is left out, as in lme4, and described in `aliased`.
    `saved` gives the terms of a saved fit, in place of those that `text` stands for today.
    If the two differ, the design is `outdated`.
    """

    def __init__(
        self,
        parameter: str,
        formula: Formula,
        text: str,
        trials: pd.DataFrame,
        saved: Sequence[SavedTerm] | None = None,
    ) -> None:
        self._role = f"the formula of {parameter}"
        self.uses = formula.uses_in(text)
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
        with reading(parameter, formula.text):
            self.saved, self.outdated = self._chosen_terms(formula, text, saved, len(first))
            self._codings = {
                (factor, full): factor.coding(self._labels_of(factor), full)
                for factor, full in itertools.chain(*(term.factors for term in self.saved))
                if factor.is_categorical
            }
        self._constants: dict[str, Any] = {}
        for factor in self.factors:
            if expressions.remembers(factor.argument):
                self._values(factor, self._inputs(trials))
        self._layout: list[Column] = []
        self.terms: list[Term] = []
        for term in self.saved:
            self._add_term(term)
        self._all_names = self.names
        # One row for each distinct combination of predictors, and how many trials share it
        self._cells = trials[self.columns].iloc[first]
        self.counts = np.bincount(cells)
        self.rows = self._every_column(self._cells)
        self._kept, self._mixtures = independent_columns(self.rows)
        self.aliased = aliases(self._all_names, self._kept, self._mixtures)
        self.terms = _among(self.terms, self._kept)
        self.rows = self.rows[:, self._kept]

    @property
    def names(self) -> list[str]:
        return [name for term in self.terms for name in term.column_names]

    @property
    def factors(self) -> list[Factor]:
        return list(dict.fromkeys(factor for term in self.saved for factor, _ in term.factors))

    def _labels_of(self, factor: Factor) -> list[str]:
        if not factor.holds_labels:
            return ["False", "True"]
        return [*map(label, self.levels[self.uses[ast.unparse(factor.argument)].column])]

    def _chosen_terms(
        self, formula: Formula, text: str, saved: Sequence[SavedTerm] | None, rows: int
    ) -> tuple[list[SavedTerm], bool]:
        """The terms, counted before any column is built, and whether they are outdated."""

        @functools.cache
        def size(factor: Factor) -> int:
            return len(self._labels_of(factor)) if factor.is_categorical else factor.width

        def today() -> list[SavedTerm]:
            terms = products(text, formula.factors)
            self._check_size(column_count(terms, {f: size(f) for t in terms for f in t}), rows)
            return [SavedTerm(term) for term in coded(terms)]

        if saved is None:
            return today(), False
        sizes = ([size(f) - (f.is_categorical and not all_) for f, all_ in t] for t, _ in saved)
        self._check_size(sum(map(math.prod, sizes)), rows, _MOST_SAVED_COLUMNS)
        try:
            return list(saved), list(saved) != today()
        except (Unreadable, InputError):
            return list(saved), True

    def _check_size(self, width: int, rows: int, most: int = limits.DESIGN_COLUMNS.most) -> None:
        if width > most or width * rows > limits.DESIGN_ENTRIES.most:
            sizes = listing(f"{name} has {len(v):,} levels" for name, v in self.levels.items())
            raise InputError(
                f"In {self._role} there would be at least {width:,} coefficients over {rows:,} "
                f"distinct rows. The limits are {limits.DESIGN_COLUMNS.most} coefficients and "
                f"{limits.DESIGN_ENTRIES.most:,} entries. {sizes + '. ' if sizes else ''}Use fewer "
                "terms, write a factor with many levels as (1|factor), and check that numbers were "
                "not read as text."
            )

    def _add_term(self, term: SavedTerm) -> None:
        """Lay out its columns, with the last factor's changing fastest."""
        labels = [
            self._codings[factor, full][1]
            if factor.is_categorical
            else [str(k) for k in range(factor.width) if factor.width > 1]
            for factor, full in term.factors
        ]
        for chosen in itertools.product(*(range(len(own) or 1) for own in labels)):
            self._layout.append(tuple((*f, k) for f, k in zip(term.factors, chosen, strict=True)))
        joint = tuple(", ".join(cell) for cell in itertools.product(*filter(None, labels)) if cell)
        first = self.terms[-1].columns.stop if self.terms else 0
        columns = range(first, first + (term.width or len(joint) or 1))
        name = ":".join(factor.name for factor, _ in term.factors) or "Intercept"
        self.terms.append(Term(name, joint, columns))

    def _inputs(self, trials: pd.DataFrame) -> dict[str, Any]:
        """The columns under their aliases: numbers, or the places of the levels."""
        return {
            alias: level_codes(trials[use.column], self.levels[use.column])
            if use.categorical
            else finite_numbers(trials[use.column], self._role)
            for alias, use in self.uses.items()
        }

    def _values(self, factor: Factor, inputs: dict[str, Any]) -> Floats:
        with np.errstate(all="ignore"):
            return expressions.evaluate(factor.argument, inputs, self._constants)

    def _parts(self, trials: pd.DataFrame) -> Iterator[tuple[Floats, dict[Any, Floats]]]:
        """For each column, the product of its categorical factors, and its numeric factors."""
        inputs = self._inputs(trials)
        values = {factor: self._values(factor, inputs) for factor in self.factors}
        for column in self._layout:
            product = np.ones(len(trials))
            numeric = {}
            for factor, full, k in column:
                if not factor.is_categorical:
                    numeric[factor, k] = values[factor][:, k]
                    continue
                indices = values[factor][:, 0]  # NaN where a comparison has no answer
                product *= self._codings[factor, full][0][np.nan_to_num(indices).astype(int), k]
                product[np.isnan(indices)] = np.nan
            yield product, numeric

    def estimable(self, trials: pd.DataFrame) -> Any:
        """Whether the fitted trials determine each row, which aliased columns can prevent."""
        if not self.aliased:
            return np.ones(len(trials), dtype=bool)
        matrix = self._every_column(trials)
        implied = matrix[:, self._kept] @ self._mixtures
        tolerance = 1e-6 * np.abs(matrix).max(axis=0) + 1e-9
        return np.isclose(implied, matrix, atol=tolerance).all(axis=1)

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
        matrix = np.empty((len(trials), len(self._layout)))
        with np.errstate(all="ignore"):
            for k, (categorical, numeric) in enumerate(self._parts(trials)):
                matrix[:, k] = math.prod(numeric.values(), start=categorical)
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
        """Each column's mean and SD as a saved fit records them, with 0 and 1 for contrasts."""
        means = np.average(self.rows, axis=0, weights=self.counts) if self.terms else np.empty(0)
        sds = np.sqrt(self.counts @ (self.rows - means) ** 2 / self.counts.sum())
        contrast = np.isin(self.rows, (-1, 0, 1)).all(axis=0)
        return np.where(contrast, 0.0, means), np.where(contrast | (sds == 0), 1.0, sds)

    def centring(self, move: bool = True) -> Centring:
        """Without `move`, only the sizes of the columns as they are."""
        shares = self.counts / self.counts.sum()
        parts = {frozenset[Any](): NumericPart(np.ones(len(shares)), Counter(), 1.0)}
        categorical = np.empty(self.rows.shape)
        owners = list[int]()
        for product, numeric in itertools.compress(self._parts(self._cells), self._kept):
            if (key := frozenset(numeric)) not in parts:
                parts[key] = NumericPart(
                    functools.reduce(np.multiply, numeric.values()),
                    sum((expressions.powers(f.node, k) for f, k in numeric), Counter()),
                    math.prod(_step_in_sds(values, shares) for values in numeric.values()),
                )
            categorical[:, len(owners)] = product
            owners.append(list(parts).index(key))
        numbers = list(parts.values())
        return centring(categorical, numbers, np.array(owners, int), shares, self.baseline, move)


def _step_in_sds(values: Floats, shares: Floats) -> float:
    """The difference between a factor's values over their SD, if it has only two."""
    high = values == values.max()
    if high.all() or not (high | (values == values.min())).all():
        return 1.0
    return float(shares[high].sum() * shares[~high].sum()) ** -0.5
