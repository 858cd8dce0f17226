"""How a recorded sequence of stages would have gone on, had the response not ended it.

Its last stage was cut short. So another is drawn that is like it and lasted longer, from the same
subject if there is one, and the sequence goes on as that trial's did. Where that one ends too, the
same is done again. The durations then have their Kaplan–Meier distribution.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.spatial import KDTree

from ...formulas.table_scope import is_categorical
from ...support import limits
from ...support.arrays import Floats, Indices, Mask
from ...support.levels import distinct_rows
from .stages import STAGES, Stages, ranges

# A sequence goes on to so many times this quantile of its subject's, which few decisions outlast.
_HORIZON = 2.5
_SLOW = 0.95
# Stages are alike only at the same place in their trials, up to the last place that so many reach.
_USUAL_PLACE = 0.05
_APART = 1e6  # between places and labels, in SDs of a column of numbers
_NONE = -1


class _Pools:
    """Some stages in groups, from each of which one can be drawn that lasted longer than a time."""

    def __init__(self, groups: Indices, durations: Floats, among: Mask) -> None:
        self._times = np.unique(durations)
        self._width = len(self._times) + 1
        keys = groups * self._width + np.searchsorted(self._times, durations)
        self._members = np.flatnonzero(among)[np.argsort(keys[among], kind="stable")]
        self._keys = keys[self._members]

    def draw(self, groups: Indices, lasted: Floats, rng: Generator) -> Indices:
        """A stage of each group, or _NONE."""
        base = groups * self._width
        begin = np.searchsorted(self._keys, base + np.searchsorted(self._times, lasted, "right"))
        end = np.searchsorted(self._keys, base + self._width)
        drawn = begin + (rng.random(len(groups)) * (end - begin)).astype(np.intp)
        return np.append(self._members, _NONE)[np.where(end > begin, drawn, _NONE)]


def _coordinates(column: pd.Series) -> Floats:
    if is_categorical(column):
        return _APART * pd.factorize(column)[0].astype(float)
    values = column.to_numpy(float, na_value=np.nan)
    return np.nan_to_num(values / (np.nanstd(values) or 1.0), nan=-_APART)


def _kinds(stages: Stages, columns: Sequence[str]) -> Indices:
    """A code for each stage, which is _NONE at a place from which no trial went on.

    A kind from which none went on, such as a value that occurs once, counts as the nearest other.
    """
    reached = np.quantile(stages.counts, 1 - _USUAL_PLACE, method="higher")
    places = np.minimum(stages.number, reached)
    first, kinds = distinct_rows([places, *(stages.rows[name] for name in columns)], len(places))
    went_on = np.unique(kinds[~stages.is_last])
    if not len(went_on):
        return np.full(len(kinds), _NONE)
    points = np.column_stack([_APART**2 * places, *(_coordinates(stages.rows[x]) for x in columns)])
    nearest = went_on[KDTree(points[first[went_on]]).query(points[first])[1]]
    return np.where(places[first[nearest]] == places[first], nearest, _NONE)[kinds]


class _Donors:
    def __init__(
        self, stages: Stages, durations: Floats, subjects: Indices, kinds: Indices
    ) -> None:
        usable = (kinds != _NONE) & np.isfinite(durations)
        self._kinds = kinds
        self._subjects = subjects.max() + 1
        self._own = _Pools(kinds * self._subjects + subjects, durations, usable)
        self._anyones = _Pools(kinds, durations, usable)
        self._whole = _Pools(kinds, durations, usable & ~stages.is_last)

    def draw(self, like: Indices, subjects: Indices, lasted: Floats, rng: Generator) -> Indices:
        """If no stage lasted longer, it is any whole one, whose successor then follows at once."""
        kinds = self._kinds[like]
        own = self._own.draw(kinds * self._subjects + subjects, lasted, rng)
        longer = np.where(own == _NONE, self._anyones.draw(kinds, lasted, rng), own)
        whole = self._whole.draw(kinds, np.full(len(like), -np.inf), rng)
        return np.where(longer == _NONE, whole, longer)


def continued(
    stages: Stages,
    duration: str,
    subjects: Indices,
    columns: Sequence[str],
    ends: Floats,
    rng: Generator,
) -> Stages:
    """The first trials, gone on with the stages of all. `columns` make two stages alike.

    Each of those trials has one of the `ends`, before which no new stage begins.
    """
    count = len(ends)
    durations = stages.rows[duration].to_numpy(float)
    donors = _Donors(stages, durations, subjects[stages.trial], _kinds(stages, columns))
    totals = stages.sums(durations)
    closed = pd.Series(totals).where(np.isfinite(totals))
    horizons = _HORIZON * closed.groupby(subjects).transform("quantile", _SLOW).to_numpy()
    most = min(STAGES.most, limits.FORMULA_ROWS.most // count)

    # Each trial so far. Its last stage stays open, and the others go into `done`.
    counts = stages.counts[:count].copy()
    current = stages.last[:count]  # the row that the open stage copies,
    lasted = durations[current] + np.fmax(ends - totals[:count], 0.0)  # and its duration
    totals[:count] = np.maximum(totals[:count], ends)
    own = np.flatnonzero(~stages.is_last & (stages.trial < count))
    done = [(stages.trial[own], own, durations[own])]
    active = np.flatnonzero(totals[:count] < horizons[:count])
    while len(active):
        donor = donors.draw(current[active], subjects[active], lasted[active], rng)
        end = stages.last[stages.trial[donor]]
        goes_on = (donor != _NONE) & (counts[active] + end - donor <= most)
        active, donor, end = (x[goes_on] for x in (active, donor, end))
        longer = np.maximum(durations[donor], lasted[active])
        totals[active] += longer - lasted[active]
        lasted[active] = longer
        counts[active] += end - donor
        trials, donor, end = (x[end > donor] for x in (active, donor, end))
        between = ranges(donor + 1, end - donor - 1)
        owners = np.repeat(trials, end - donor - 1)
        done += [(trials, current[trials], lasted[trials]), (owners, between, durations[between])]
        np.add.at(totals, np.r_[owners, trials], durations[np.r_[between, end]])
        current[trials] = end
        lasted[trials] = durations[end]
        active = active[totals[active] < horizons[active]]
    done.append((np.arange(count), current, lasted))
    owners, sources, lengths = map(np.concatenate, zip(*done, strict=True))
    order = np.argsort(owners, kind="stable")
    rows = stages.rows.iloc[sources[order]].assign(**{duration: lengths[order]})
    return Stages(rows.reset_index(drop=True), counts)
