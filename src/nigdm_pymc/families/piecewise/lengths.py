"""How long each trial's stages last beside its response time, and so whether they were planned."""

import numpy as np
import pandas as pd

from ...support.arrays import Floats
from ...support.errors import InputError, counted, notify
from ...support.parameters import MILLISECONDS_ABOVE
from .keys import Places
from .stages import SUFFIX, Stages

# A trial's stages over its response time. Past the first they are in another unit.
_OTHER_UNIT = 100.0
_FAR_LONGER = 2.0
_FAR_SHORTER = 0.6
_BROKEN_OFF = 0.35  # of the usual share
_SLACK = 0.5  # seconds by which a record may miss the response
# Records end with the responses if their lengths leave at most this share of the times' spread,
_FOLLOWS = 0.7
_RUNS_ON = 1.0  # and if they usually run on for less than so many seconds.


def _spread(values: Floats) -> float:
    """The median absolute deviation, so that a few wrong records do not decide."""
    return float(np.median(np.abs(values - np.median(values))))


def _lag(totals: Floats, rt: Floats, planned: bool | None) -> float | None:
    known = ~np.isnan(rt) & np.isfinite(totals)
    if planned or known.sum() < max(2, (~np.isnan(rt)).sum() / 2):
        return 0.0 if planned is False else None
    lags = (rt - totals)[known]
    usual = float(np.median(lags))
    follows = _spread(lags) < _FOLLOWS * _spread(rt[known]) and usual > -_RUNS_ON
    return usual if follows or planned is False else None


def response_times(table: pd.DataFrame) -> Floats:
    """They are NaN for a design."""
    return table.reindex(columns=["rt"])["rt"].to_numpy()


def total_durations(table: pd.DataFrame, name: str) -> Floats:
    """Of each trial of a table that carries its stages."""
    stages = Stages.of(table[[name + SUFFIX]])
    return stages.sums(stages.rows[name].to_numpy(float))


def recording_lag(table: pd.DataFrame, name: str, planned: bool | None = None) -> float | None:
    """The usual time from the end of the stages to the response, or None if they were planned."""
    return _lag(total_durations(table, name), response_times(table), planned)


def _require_one_unit(totals: Floats, ratios: Floats, name: str, places: Places) -> None:
    too_long = (ratios > _OTHER_UNIT) & (totals > MILLISECONDS_ABOVE)
    too_short = (ratios < 1 / _OTHER_UNIT) & (totals < 1 / MILLISECONDS_ABOVE)
    if too_long.any() or too_short.mean() > 1 / _OTHER_UNIT:
        raise InputError(
            f"The durations in '{name}' seem to have two units, since the stages are far "
            f"{'longer' if too_long.any() else 'shorter'} than the response time of the trials in "
            f"{places.of_trials(too_long if too_long.any() else too_short)}. Give them all in one."
        )


def _longest_expected(totals: Floats, rt: Floats, lag: float | None) -> Floats:
    if lag is not None:
        return rt + _SLACK + max(-lag, 0.0)
    if np.allclose(totals, totals[0]):  # one length, which was planned for the slowest response
        rt = np.full_like(rt, np.nanmax(rt))
    return _FAR_LONGER * rt + _SLACK


def check_lengths(stages: Stages, name: str, places: Places, planned: bool | None) -> None:
    """The durations are in seconds."""
    rt = response_times(places.trials)
    if planned or np.isnan(rt).all():
        return
    durations = stages.rows[name].to_numpy(float)
    totals = stages.sums(np.where(np.isinf(durations), 0.0, durations))
    usual = np.nanmedian(totals / rt)
    ratios = totals / rt / usual if usual else totals * np.nan
    _require_one_unit(totals, np.where(totals > 0, ratios, np.nan), name, places)
    lag = _lag(stages.sums(durations), rt, planned)
    if (outlast := totals > _longest_expected(totals, rt, lag)).any():
        notify(
            f"The stages of {counted(outlast.sum(), 'trial')} far outlast the response, in "
            f"{places.of_trials(outlast)}. What follows a decision has no effect, so that is right "
            "for a planned stimulus. Otherwise check on=, and the unit of the durations."
        )
    if lag is None:
        return
    if usual < _FAR_SHORTER:
        notify(
            f"The stages cover only {usual:.0%} of a usual response time, and the last is taken to "
            f"go on. Check that '{name}' is in seconds or milliseconds, and not in samples."
        )
    elif (short := (ratios < _BROKEN_OFF) & (rt - stages.sums(durations) > lag + _SLACK)).any():
        notify(
            f"The stages of {counted(short.sum(), 'trial')} end long before the response, in "
            f"{places.of_trials(short)}, and the last is taken to go on. If the record broke off, "
            "leave out those trials."
        )
