"""`BaseFit`: what works for any posterior, whether of formulas or of a user's own PyMC model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.diagnostics import Diagnostics
from ..inference.tree import SAMPLE_DIMS
from ..inference.verdict import Verdict
from ..specification import simulation
from ..specification.design import Design
from ..support import limits
from ..support.arrays import Floats, Indices, Seed, Values, generator, interval
from ..support.errors import ConvergenceWarning, listing, require_count, warn
from ..support.limits import require_within


class BaseFit(ABC):
    """What `Fit` and `PymcFit` share. `idata` is the DataTree that ArviZ takes.

    Predictive checks, their plots, `compare` by LOO and the report take either.
    """

    def __init__(self, idata: xr.DataTree) -> None:
        self.idata = idata
        self._diagnostics = Diagnostics()

    @property
    @abstractmethod
    def design(self) -> Design:
        """The trials and the task, as checks need them."""

    @property
    @abstractmethod
    def run(self) -> dict[str, Any]:
        """What was recorded of the sampler's run."""

    @abstractmethod
    def labels(self, effects: bool = True) -> list[str]:
        """The rows of `summary(effects=effects)`."""

    @abstractmethod
    def vectors(self) -> Floats:
        """The posterior as one array: chain, draw, and `labels()`."""

    @abstractmethod
    def diagnose(self) -> Verdict:
        """A verdict with `.ok`, `.problems` and `.notes`."""

    @abstractmethod
    def simulated(self, vectors: Floats, rng: np.random.Generator) -> Iterator[Values]:
        """For each vector in turn, the outcomes of the fitted trials."""

    @abstractmethod
    def log_likelihoods(self) -> Iterator[tuple[Indices, Floats]]:
        """Some trials' positions and their log-likelihood by chain and draw, a chunk at a time."""

    def some_vectors(self, draws: int, rng: np.random.Generator) -> Floats:
        """Random draws, with none repeated while others are unused."""
        require_count("draws", draws, most=limits.DRAWS.most)
        size = len(self.labels())
        simulation.require_room_for_draws(size, draws)
        flat = self.vectors().reshape(-1, size)
        return flat[np.resize(rng.permutation(len(flat)), draws)]

    def summary(self, *, effects: bool = False) -> pd.DataFrame:
        """The coefficients, with 95% intervals, and ArviZ's R-hat and effective sample sizes.

        A parameter's bare name is in its own units, and other rows are on the link's scale.
        `effects=True` adds each subject's or item's deviation. `ess_tail` is for the 5% and 95%
        quantiles.
        """
        labels = self.labels(effects)
        vectors = self.vectors()[..., : len(labels)]
        statistics = interval(vectors.reshape(-1, len(labels)))
        table = pd.DataFrame(statistics, index=labels).drop(columns="median")
        return table.join(self._diagnostics.table(vectors, labels)).rename_axis("name")

    def relative_efficiency(self) -> float:
        """The mean effective sample size as a share of the draws, as `az.loo` takes it."""
        vectors = self.vectors()
        chains, length, _ = vectors.shape
        if chains == 1:
            return 1.0
        sizes = self._diagnostics.table(vectors, statistics=["ess_mean"])["ess_mean"]
        return float(sizes.mean()) / (chains * length)

    def draws(self, effects: bool = False) -> pd.DataFrame:
        """A row for each draw, with `chain`, `draw` and the names of `summary(effects=effects)`."""
        labels = self.labels(effects)
        coords = [self.idata["posterior"][dim].to_numpy() for dim in SAMPLE_DIMS]
        index = pd.MultiIndex.from_product(coords, names=SAMPLE_DIMS)
        values = self.vectors()[..., : len(labels)].reshape(-1, len(labels))
        return pd.DataFrame(values, index, labels).reset_index()

    def warn_unless_converged(self, result: str) -> None:
        """Warn that a result, such as "this check", rests on draws that should not be trusted."""
        verdict = self.diagnose()
        if verdict.ok:
            return
        doubt = f"The fit did not converge, so do not trust {result} yet."
        if verdict.unconverged_levels:
            whose = listing(verdict.unconverged_levels, 4)
            doubt = f"The fit did not converge for {whose}, so trust {result} only for the rest."
        warn(ConvergenceWarning(f"{doubt} diagnose() says what to try."))

    def add_log_likelihood(self) -> None:
        """Put each trial's log-likelihood in `idata`, as `rt`, for `az.loo` and its kin."""
        chains, length, _ = self.vectors().shape
        self._require_room(chains * length, "compare")
        values = np.empty((chains, length, len(self.design.table)))
        for rows, part in self.log_likelihoods():
            values[..., rows] = part
        self._add_group("log_likelihood", {"rt": values})

    def add_predictions(self, draws: int = 200, *, random_seed: Seed = None) -> None:
        """Put simulated `rt`, `response` and any `rating` in `idata`, for ArviZ's checks.

        The draws are spaced evenly along every chain, so their number is rounded up to a multiple
        of the chains.
        """
        require_count("draws", draws)
        vectors = self.vectors()
        chains, length, size = vectors.shape
        in_each_chain = min(length, math.ceil(draws / chains))
        names = self.design.trials.outcome.names
        self._require_room(len(names) * chains * in_each_chain, "check_predictions")
        chosen = np.linspace(0, length - 1, in_each_chain).astype(int)
        sets = list(self.simulated(vectors[:, chosen].reshape(-1, size), generator(random_seed)))
        arrays = {}
        for name in names:
            arrays[name] = np.reshape([one[name] for one in sets], (chains, in_each_chain, -1))
        self._add_group("posterior_predictive", arrays, chosen)

    def _require_room(self, draws: int, instead: str) -> None:
        require_within(
            limits.POINTWISE_NUMBERS,
            draws * len(self.design.trials),
            f"{draws:,} draws of {len(self.design.trials):,} trials make",
            f"{instead} works without holding them all.",
        )

    def _add_group(self, name: str, arrays: dict[str, Any], draws: Any = slice(None)) -> None:
        posterior = self.idata["posterior"]
        coords = {
            "chain": posterior["chain"].to_numpy(),
            "draw": posterior["draw"].to_numpy()[draws],
            "trial": self.design.table.index.to_numpy(),
        }
        variables = {key: (tuple(coords), array) for key, array in arrays.items()}
        self.idata[name] = xr.Dataset(variables, coords)
