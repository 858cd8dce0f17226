"""The columns that a sum of terms stands for, on the fitted trials or on new ones."""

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
from ..support.arrays import Floats
from ..support.errors import InputError, listing
from ..support.levels import distinct_rows, label, levels_of
from ..support.limits import require_within
from . import transforms
from .aliasing import aliases, independent_columns
from .centring import Centring, NumericPart, centring
from .factors import Coded, Factor
from .formula import Formula, columns_in, reading
from .syntax import Node
from .table_scope import level_codes, values_for_formula
from .terms import coded, column_count, products
from .tokens import Unreadable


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
        count = int(kept[term.columns].sum())
        if count:
            result.append(Term(term.name, labels, range(first, first + count)))
        first += count
    return result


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
        named = formula.factors_in(text)
        self.columns = columns_in(named)
        labelled = columns_in(factor for factor in named if factor.holds_labels)
        self.levels = {column: levels_of(trials[column]) for column in labelled}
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
        self._constants: dict[Node, Any] = {}
        for factor in self.factors:
            if factor.root is not None and factor.root.leaves(transforms.TRANSFORM):
                self._values(factor, trials)  # which takes the constants from every trial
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
        return [*map(label, self.levels[factor.argument.value])]

    def _chosen_terms(
        self, formula: Formula, text: str, saved: Sequence[SavedTerm] | None, rows: int
    ) -> tuple[list[SavedTerm], bool]:
        """The terms, counted before any column is built, and whether they are outdated."""

        @functools.cache
        def size(factor: Factor) -> int:
            return len(self._labels_of(factor)) if factor.is_categorical else factor.width

        def today() -> list[SavedTerm]:
            terms = products(text, formula.factors)
            sizes = {factor: size(factor) for factor in itertools.chain(*terms)}
            self._check_size(column_count(terms, sizes), rows, limits.DESIGN_COLUMNS)
            return [SavedTerm(term) for term in coded(terms)]

        def columns(factor: Factor, all_levels: bool) -> int:
            return size(factor) - 1 if factor.is_categorical and not all_levels else size(factor)

        if saved is None:
            return today(), False
        width = sum(math.prod(itertools.starmap(columns, term.factors)) for term in saved)
        # Format 1 did not count the columns of poly() and bs(), so only a model's limit held.
        self._check_size(width, rows, limits.COEFFICIENTS)
        try:
            return list(saved), list(saved) != today()
        except (Unreadable, InputError):
            return list(saved), True

    def _check_size(self, width: int, rows: int, limit: limits.Limit) -> None:
        sizes = listing(f"{name} has {len(own):,} levels" for name, own in self.levels.items())
        remedy = (
            "Use fewer terms, write a factor with many levels as (1|factor), and check that "
            "numbers were not read as text."
        )
        if sizes:
            remedy = f"{sizes}. {remedy}"
        require_within(limit, width, f"In {self._role} there would be at least", remedy)
        what = f"In {self._role}, {width:,} coefficients over {rows:,} distinct rows would make"
        require_within(limits.DESIGN_ENTRIES, width * rows, what, remedy)

    def _column_labels(self, factor: Factor, all_levels: bool) -> list[str]:
        if factor.is_categorical:
            return self._codings[factor, all_levels][1]
        return [str(k) for k in range(factor.width)] if factor.width > 1 else []

    def _add_term(self, term: SavedTerm) -> None:
        """Lay out its columns, with the last factor's changing fastest."""
        labels = [self._column_labels(factor, full) for factor, full in term.factors]
        for chosen in itertools.product(*(range(len(own) or 1) for own in labels)):
            self._layout.append(tuple((*f, k) for f, k in zip(term.factors, chosen, strict=True)))
        joint = tuple(", ".join(cell) for cell in itertools.product(*filter(None, labels)) if cell)
        first = self.terms[-1].columns.stop if self.terms else 0
        columns = range(first, first + (term.width or len(joint) or 1))
        name = ":".join(factor.name for factor, _ in term.factors) or "Intercept"
        self.terms.append(Term(name, joint, columns))

    def _values(self, factor: Factor, trials: pd.DataFrame) -> Floats:
        """By trial and column: its numbers, or the indices of its levels."""
        if factor.root is None:
            column = factor.argument.value
            return level_codes(trials[column], self.levels[column])[:, None].astype(float)
        read = functools.partial(values_for_formula, trials=trials, role=self._role)
        return transforms.columns_of(factor.root, read, self._constants)

    def _parts(self, trials: pd.DataFrame) -> Iterator[tuple[Floats, dict[Any, Floats]]]:
        """For each column, the product of its categorical factors, and its numeric factors."""
        values = {factor: self._values(factor, trials) for factor in self.factors}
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
        known = self.estimable(trials)
        if not known.all():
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
            key = frozenset(numeric)
            if key not in parts:
                parts[key] = NumericPart(
                    functools.reduce(np.multiply, numeric.values()),
                    sum((transforms.powers(f.node, k) for f, k in numeric), Counter()),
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
