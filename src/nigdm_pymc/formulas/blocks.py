"""Where random effects lie in the vector of coefficients: by term, and by covariance matrix."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from ..support.arrays import Floats, Indices
from ..support.errors import InputError, listing, notify
from . import partial_correlations as correlations
from .design_matrix import Term
from .regression import MOST_CORRELATED, Group, Regression


def prefix(parameter: str, term: Term) -> str:
    return parameter if term.name == "Intercept" else f"{parameter}_{term.name}"


def effect_names(parameter: str, group: Group) -> list[str]:
    """Of one level's effects, such as v and v_stim[WL]."""
    return [
        parameter if name == "Intercept" else f"{parameter}_{name}" for name in group.design.names
    ]


def moves(to_means: Floats) -> Any:
    return np.count_nonzero(to_means, axis=1) > 1


@dataclass(frozen=True, eq=False)
class Block:
    """A random-effect term. `effects` has the places of each level's effects in a row.

    `to_means` takes one level's effects from the reported form to the working one.
    """

    parameter: str
    group: Group
    effects: Indices
    to_means: Floats

    @property
    def name(self) -> str:
        return f"{self.parameter}_{self.group.name}"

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
    def group(self) -> Group:
        """Its terms agree in their factor, its levels and `by`."""
        return self.blocks[0].group

    @property
    def names(self) -> list[str]:
        return [name for b in self.blocks for name in effect_names(b.parameter, b.group)]

    @functools.cached_property
    def effects(self) -> Indices:
        """A row for each of its own levels of the factor."""
        return np.hstack([block.effects for block in self.blocks])[self.group.parts == self.part]

    @functools.cached_property
    def to_means(self) -> Floats:
        return block_diag(*(block.to_means for block in self.blocks))

    def columns_of(self, block: Block) -> slice:
        first = sum(b.width for b in self.blocks[: self.blocks.index(block)])
        return slice(first, first + block.width)

    @property
    def moved(self) -> Indices:
        """The places of the SDs and correlations that differ between the two forms."""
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
    tagged = [(r.parameter.name, group) for r in regressions for group in r.groups if group.tag]
    for tag in dict.fromkeys(group.tag for _, group in tagged):
        groupings: dict[str, set[str]] = {}  # (1|p|site/id) stands for two terms
        for name, group in (pair for pair in tagged if pair[1].tag == tag):
            groupings.setdefault(name, set()).add(group.written)
        if len({frozenset(own) for own in groupings.values()}) > 1:
            found = listing(
                f"{' and '.join(sorted(x))} for {name}" for name, x in groupings.items()
            )
            raise InputError(
                f"The terms with the tag {tag} are grouped differently: {found}. To share their "
                "correlations they need the same grouping factor, and the same by= if any."
            )
    for key in dict.fromkeys((group.tag, group.written) for _, group in tagged):
        own = [(name, group) for name, group in tagged if (group.tag, group.written) == key]
        if (width := sum(len(group.design.names) for _, group in own)) > MOST_CORRELATED:
            raise InputError(
                f"The tag {key[0]} joins {width} effects, and at most {MOST_CORRELATED} may be "
                "correlated. Take it off some terms."
            )
        if len(own) == 1:
            notify(
                f"Only the formula of {own[0][0]} has the tag {key[0]}, so nothing is correlated "
                f"across parameters. Put |{key[0]}| in a term of another formula too."
            )
