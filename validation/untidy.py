"""People and trials as untidy as real ones. They come from no model that the package fits.

People differ in every parameter, and in every effect. Each trouble is added to their decisions
with NumPy alone, and the model is told of none.
"""

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

import nigdm_pymc as nigdm

TROUBLES = ("st", "inattention", "deadline", "fast guesses", "pause")
ST, INATTENTION, LOST_TO_DEADLINE, FAST_GUESSES, PAUSE = 0.2, 0.03, 0.05, 0.08, 60.0
GUESS_TIMES = (0.15, 0.35)


class People:
    """Each method gives a value for each trial, which is that of the trial's person."""

    def __init__(self, trials: pd.DataFrame, rng: np.random.Generator) -> None:
        self.who, self.rng = pd.factorize(trials["id"])[0], rng

    def normal(self, mean: float, sd: float) -> np.ndarray:
        return self.rng.normal(mean, sd, self.who.max() + 1)[self.who]

    def around(self, median: float, spread: float) -> np.ndarray:
        return median * np.exp(self.normal(0, spread))

    def rate(self, mean: float) -> np.ndarray:
        """Most people have few such trials, and some have many."""
        return self.rng.beta(1.5, 1.5 / mean - 1.5, self.who.max() + 1)[self.who]


def with_troubles(
    trials: pd.DataFrame, troubles: Collection[str], people: People, codes: Collection[int]
) -> pd.DataFrame:
    rng, count = people.rng, len(trials)
    rt, response = trials["rt"].to_numpy(copy=True), trials["response"].to_numpy(copy=True)
    if "st" in troubles:
        rt += people.around(ST, 0.2) * rng.uniform(-0.5, 0.5, count)
    if "fast guesses" in troubles:
        guessed = rng.random(count) < people.rate(FAST_GUESSES)
        rt[guessed] = rng.uniform(*GUESS_TIMES, guessed.sum())
        response[guessed] = rng.choice(list(codes), guessed.sum())
    missed = np.isnan(rt)
    if "deadline" in troubles:
        missed |= rt > np.nanquantile(rt, 1 - LOST_TO_DEADLINE)
    if "inattention" in troubles:
        missed |= rng.random(count) < people.rate(INATTENTION)
    if "pause" in troubles:
        rt[rng.choice(np.flatnonzero(~missed))] = PAUSE
    return trials.assign(rt=np.where(missed, np.nan, rt), response=np.where(missed, 0, response))


def design(people: int, trials: int, rng: np.random.Generator) -> pd.DataFrame:
    """`cue` varies within people and `group` between them, and `x` is new on each trial."""
    who = np.repeat(np.arange(people), trials)
    cue, group = np.resize(["a", "b"], len(who)), np.where(who % 2, "patient", "control")
    return pd.DataFrame({"id": who, "cue": cue, "group": group, "x": rng.normal(size=len(who))})


def effects(trials: pd.DataFrame, people: People, sd: float) -> np.ndarray:
    """Each person's own effects of the cue and of x, which are 0 in the population."""
    cue = np.where(trials["cue"] == "b", 0.5, -0.5)
    return cue * people.normal(0, sd) + trials["x"].to_numpy() * people.normal(0, sd / 2)


def diffusion(
    trials: pd.DataFrame, people: People, truth: dict[str, float], by_accuracy: bool = True
) -> pd.DataFrame:
    """Each person leans to one key. If the upper boundary is correct, it is that key at random."""
    side = people.rng.choice([1, -1], len(trials)) if by_accuracy else 1
    drawn = nigdm.simulate(
        len(trials),
        v=people.normal(truth["v"], 0.4) + effects(trials, people, 0.5),
        a=people.around(truth["a"], 0.2),
        t=people.around(truth["t"], 0.12),
        z=0.5 + side * people.normal(0, 0.04),
        sv=people.around(0.6, 0.3),
        random_seed=people.rng,
    )
    return trials.assign(rt=drawn["rt"].to_numpy(), response=drawn["response"].to_numpy())


def race(trials: pd.DataFrame, people: People, truth: dict[str, float]) -> pd.DataFrame:
    """Three accumulators, each of whose finishing times is a Wald variable."""
    rng, target = people.rng, people.rng.integers(1, 4, len(trials))
    advantage = people.normal(truth["v_match[True]"], 0.4)
    advantage = advantage + effects(trials, people, 0.5)
    match = target[:, None] == (1, 2, 3)
    v = np.maximum(people.normal(truth["v"], 0.2)[:, None] + match * advantage[:, None], 0.05)
    a = people.around(truth["a"], 0.15)[:, None]
    times = rng.wald(a / v, a**2)
    rt = times.min(axis=1) + people.around(truth["t"], 0.12)
    return trials.assign(target=target, rt=rt, response=times.argmin(axis=1) + 1)


def _walk(
    drift: Callable[[float], np.ndarray], a: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Euler's steps, between boundaries that are moved in by the overshoot (Siegmund 1985)."""
    step, time, x = 0.0005, 0.0, np.zeros(len(a))
    edge, times, responses = a / 2 - 0.5826 * step**0.5, np.full(len(a), np.nan), np.zeros(len(a))
    while (going := np.isnan(times)).any():
        x += drift(time + step / 2) * step + step**0.5 * rng.standard_normal(len(a))
        time += step
        ended = going & (np.abs(x) > edge)
        times[ended], responses[ended] = time, np.sign(x[ended])
    return times, responses.astype(int)


def conflict(trials: pd.DataFrame, people: People, truth: dict[str, float]) -> pd.DataFrame:
    congruent = people.rng.random(len(trials)) < 0.5
    pulse = people.normal(truth["pulse"], 0.04) * np.where(congruent, 1, -1)
    peak = people.around(0.1, 0.15)
    v = people.normal(truth["v"], 0.4) + effects(trials, people, 0.5)

    def drift(time: float) -> np.ndarray:
        return v + pulse / peak * (1 - time / peak) * np.exp(1 - time / peak)

    times, response = _walk(drift, people.around(truth["a"], 0.15), people.rng)
    rt, flankers = times + people.around(truth["t"], 0.12), np.where(congruent, "same", "other")
    return trials.assign(flankers=flankers, rt=rt, response=response)


def learner(trials: pd.DataFrame, people: People, truth: dict[str, float]) -> pd.DataFrame:
    """Blocks of 20 trials that show both rewards, so that no trouble changes what is learnt."""
    rng, place = people.rng, trials.groupby("id").cumcount().to_numpy()
    better = rng.choice([-0.5, 0.5], len(trials) // 20).repeat(20)
    rewards = rng.normal(np.column_stack([better, -better]), 0.85)
    rate, values = people.around(truth["learning_rate"], 0.3), np.zeros_like(rewards)
    for k in np.flatnonzero(place % 20):
        values[k] = values[k - 1] + rate[k] * (rewards[k - 1] - values[k - 1])
    gain = people.around(truth["gain"], 0.25) * np.exp(effects(trials, people, 0.3))
    drawn = nigdm.simulate(
        len(trials),
        v=gain * (values[:, 0] - values[:, 1]),
        a=people.around(truth["a"], 0.15),
        t=people.around(truth["t"], 0.12),
        random_seed=rng,
    )
    shown = {"block": place // 20, "trial": place, "upper": rewards[:, 0], "lower": rewards[:, 1]}
    return trials.assign(**shown, **{name: drawn[name].to_numpy() for name in ("rt", "response")})
