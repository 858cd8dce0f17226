"""Where random effects lie in the vector of coefficients: by term, and by covariance matrix."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from ..support import limits
from ..support.arrays import Floats, Indices
from ..support.errors import InputError, listing, notify
from ..support.limits import require_within
from . import partial_correlations as correlations
from .design_matrix import Term
from .regression import RandomTerm, Regression


def prefix(parameter: str, term: Term) -> str:
    return parameter if term.name == "Intercept" else f"{parameter}_{term.name}"


def effect_names(parameter: str, random_term: RandomTerm) -> list[str]:
    """Of one level's effects, such as v and v_stim[WL]."""
    return [
        parameter if name == "Intercept" else f"{parameter}_{name}"
        for name in random_term.design.names
    ]


def moves(to_means: Floats) -> Any:
    return np.count_nonzero(to_means, axis=1) > 1


@dataclass(frozen=True, eq=False)
class Block:
    """A random-effect term. `effects` has the indices of each level's effects in a row.

    `to_means` takes one level's effects from the reported form to the working one.
    """

    parameter: str
    random_term: RandomTerm
    effects: Indices
    to_means: Floats

    @property
    def name(self) -> str:
        return f"{self.parameter}_{self.random_term.name}"

    @property
    def width(self) -> int:
        return len(self.to_means)


@dataclass(frozen=True, eq=False)
class Covariance:
    """Effects that are jointly normal: those of one term, or of all the terms with one tag.

    With gr(..., by=) there is one for each level of that column, whose number is `part`.
    """

    blocks: tuple[Block, ...]
    part: int
    sds: Indices
    correlations: Indices

    @property
    def random_term(self) -> RandomTerm:
        """Its terms agree in their factor, its levels and `by`."""
        return self.blocks[0].random_term

    @property
    def names(self) -> list[str]:
        return [name for b in self.blocks for name in effect_names(b.parameter, b.random_term)]

    @functools.cached_property
    def effects(self) -> Indices:
        """A row for each of its own levels of the factor."""
        every_level = np.hstack([block.effects for block in self.blocks])
        return every_level[self.random_term.parts == self.part]

    @functools.cached_property
    def to_means(self) -> Floats:
        return block_diag(*(block.to_means for block in self.blocks))

    def columns_of(self, block: Block) -> slice:
        first = sum(b.width for b in self.blocks[: self.blocks.index(block)])
        return slice(first, first + block.width)

    @property
    def moved(self) -> Indices:
        """The indices of the SDs and correlations that differ between the two forms."""
        sds = self.sds[moves(self.to_means)]
        return np.concatenate([sds, self.correlations]) if len(sds) else sds

    def cholesky(self, reported: Floats) -> Floats:
        matrix = correlations.as_matrix(reported[..., self.correlations], len(self.sds))
        return reported[..., self.sds, None] * np.linalg.cholesky(matrix)

    def working_cholesky(self, working: Floats) -> Floats:
        """The same for the working form of the effects. Vectors lie along the last axis."""
        size = len(self.sds)
        partial = working[..., self.correlations]
        factor = correlations.cholesky_of_partial(partial, size) if partial.size else np.eye(size)
        return working[..., self.sds, None] * factor


def check_tags(regressions: Sequence[Regression]) -> None:
    """Terms that share a tag, as (1|p|id) does, must be able to share a correlation matrix."""
    tagged: dict[str, list[tuple[str, RandomTerm]]] = {}
    for regression in regressions:
        for term in regression.random_terms:
            if term.tag:
                tagged.setdefault(term.tag, []).append((regression.parameter.name, term))
    for tag, terms in tagged.items():
        _require_one_grouping(tag, terms)
        for grouping in dict.fromkeys(term.written for _, term in terms):
            own = [(name, term) for name, term in terms if term.written == grouping]
            width = sum(len(term.design.names) for _, term in own)
            what = f"The tag {tag} joins"
            require_within(limits.CORRELATED, width, what, "Take it off some terms.")
            if len(own) == 1:
                notify(
                    f"Only the formula of {own[0][0]} has the tag {tag}, so nothing is correlated "
                    f"across parameters. Put |{tag}| in a term of another formula too."
                )


def _require_one_grouping(tag: str, terms: Sequence[tuple[str, RandomTerm]]) -> None:
    """Each term comes with the name of its parameter."""
    groupings: dict[str, set[str]] = {}  # (1|p|site/id) stands for two terms
    for name, term in terms:
        groupings.setdefault(name, set()).add(term.written)
    if len({frozenset(own) for own in groupings.values()}) > 1:
        found = listing(f"{' and '.join(sorted(x))} for {name}" for name, x in groupings.items())
        raise InputError(
            f"The terms with the tag {tag} are grouped differently: {found}. To share their "
            "correlations they need the same grouping factor, and the same by= if any."
        )
