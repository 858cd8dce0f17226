"""`Fit`: a model and its posterior draws."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Final, Self

import numpy as np
import pandas as pd
import xarray as xr

from ..inference import evidence
from ..inference.extension import extend
from ..inference.settings import Draws
from ..inference.tree import posterior_of, run_record, vectors_of
from ..inference.verdict import Sample, Verdict, diagnose
from ..specification import simulation
from ..specification.describe import opening_lines
from ..specification.design import Design
from ..specification.prior import JointPrior
from ..specification.specification import Specification
from ..support import limits
from ..support.arrays import Floats, Indices, Seed, Values, generator
from ..support.errors import ConvergenceWarning, InputError, notify, require_count, warn
from ..support.files import Location
from . import display, estimates, storage
from . import trial_log_likelihoods as pointwise
from .base_fit import BaseFit
from .contrasts import contrast_draws
from .correlations import NONE_ESTIMATED, correlation_table
from .estimates import without_infinite_moments
from .grid import Columns, Points
from .hypotheses import Hypotheses, parse_hypotheses
from .hypothesis_table import hypothesis_table
from .population import population
from .score_correlation import score_table
from .subjects import subject_table
from .trial_estimates import trial_estimates

_CHUNK_VALUES = 8_000_000


class Specified(ABC):
    """A model, as far as fits and checks know it."""

    spec: Specification

    @abstractmethod
    def require_unedited(self, action: str) -> None:
        """Refuse an action that works from `spec`, if that is no longer the whole model."""


class Fit[M: Specified](BaseFit):
    """What a model's `fit` returns, and `load`: the posterior draws, with their model.

    `model` is what was fitted, and `idata` the DataTree that ArviZ takes.
    """

    def __init__(self, model: M, idata: xr.DataTree) -> None:
        super().__init__(idata)
        self.model: Final = model

    @classmethod
    def of_sample(cls, model: M, sample: Sample) -> Self:
        """The fit of new draws, after a warning if they did not converge."""
        fit = cls(model, sample.idata)
        fit._diagnostics = sample.diagnostics
        if not sample.verdict.ok:
            warn(ConvergenceWarning(str(sample.verdict)))
        return fit

    def __repr__(self) -> str:
        own = display.in_own_units(self.spec, self.vectors())
        return display.as_text(self.summary(), own, self.diagnose())

    def _repr_html_(self) -> str:
        own = display.in_own_units(self.spec, self.vectors())
        return display.as_html(opening_lines(self.spec)[0], self.summary(), own, self.diagnose())

    @property
    def spec(self) -> Specification:
        """The model's trials, formulas and priors."""
        return self.model.spec

    @property
    def design(self) -> Design:
        """The part of `spec` that checks need, and that a fit from `from_pymc` has too."""
        return self.spec

    @property
    def run(self) -> dict[str, Any]:
        """The sampler's settings, the seed, the versions and the notices of the run."""
        return run_record(self.idata)

    def labels(self, effects: bool = True) -> list[str]:
        """The rows of `summary(effects=effects)`."""
        labels = self.spec.coefficients.labels
        return labels if effects else labels[: len(self.spec.coefficients.scalars)]

    def vectors(self) -> Floats:
        """The posterior as one array: chain, draw, and `labels()`."""
        return vectors_of(self.spec.coefficients, self.idata["posterior"].to_dataset())

    def simulated(self, vectors: Floats, rng: np.random.Generator) -> Iterator[Values]:
        """For each vector in turn, the outcomes of the fitted trials."""
        return simulation.simulated(self.spec, vectors, rng)

    def diagnose(self) -> Verdict:
        """A verdict with `.ok`, `.problems` and `.notes`. It covers the random effects too."""
        return diagnose(self.spec, self.idata, self._diagnostics)

    def parameter_draws(
        self, by: Columns = None, *, at: Points = None, form: str = "ddm"
    ) -> xr.Dataset:
        """The draws behind `parameters`, by chain, draw and the `by` and `at` columns."""
        return estimates.parameter_draws(self.spec, self.vectors(), by, at, form)

    def parameters(
        self, by: Columns = None, *, at: Points = None, prob: float = 0.95, form: str = "ddm"
    ) -> pd.DataFrame:
        """Each parameter in its own units, for each combination of the `by` and `at` columns.

        `by=None` means every categorical predictor, and those left out are averaged with equal
        weights. Continuous ones stand at their mean unless `at` gives values. Unless their
        factor is in `by`, random effects are 0: the typical subject. `form="nig"` gives the NIG's
        mu, kappa, alpha and beta in place of v, sv and sn, with NaN for a mean that does not exist.

        An entry of `by` may be an expression of predictors, such as "accumulator == word". Each of
        its values averages, with equal weights, the combinations of their values that give it.
        """
        table = estimates.tabulate(self.parameter_draws(by, at=at, form=form), prob)
        return without_infinite_moments(self.spec, table, form)

    def contrast(
        self,
        parameter: str,
        between: Any,
        *,
        across: Any = None,
        by: Columns = None,
        at: Points = None,
        prob: float = 0.95,
    ) -> pd.DataFrame:
        """Differences in a parameter, in its own units, with the probability of each sign.

        `between` is a column, for every pair of its levels, or `(column, first, second)` for
        first − second. Other predictors are averaged over, unless they are in `by` or `at`.
        `across` is written as `between` is, and gives an interaction: how that difference itself
        differs between the levels of a second predictor. An expression may stand for a column.
        """
        draws = contrast_draws(self.spec, self.vectors(), parameter, between, across, by, at)
        return estimates.tabulate(draws, prob, signs=True)

    def population(
        self, by: Columns = None, *, at: Points = None, prob: float = 0.95
    ) -> pd.DataFrame:
        """The mean and the SD between people of each estimated parameter, in its own units.

        They are those of the population that the subjects came from, and not of this sample.
        `by` and `at` are as in `parameters`. What all subjects share has a mean and no SD.
        """
        return population(self.spec, self.vectors(), by, at, prob)

    def subjects(self, by: Columns = None, *, at: Points = None) -> pd.DataFrame:
        """A row for each subject, and a column of means for each parameter and condition.

        A parameter is split by those columns of `by` and `at` on which it depends.
        """
        return subject_table(self.spec, self.vectors(), by, at)

    def correlations(self, *, prob: float = 0.95) -> pd.DataFrame:
        """Every estimated correlation between two random effects, in the population.

        Effects are on the scale of their links. With `gr(id, by=group)`, `by` names the group.
        """
        table = correlation_table(self.spec, self.vectors(), prob)
        if table.empty:
            notify(NONE_ESTIMATED)
        return table

    def correlate(
        self,
        parameter: str,
        scores: pd.DataFrame,
        on: Columns = None,
        *,
        between: tuple[str, Any, Any] | None = None,
        at: Points = None,
        prob: float = 0.95,
        random_seed: Seed = 0,
    ) -> pd.DataFrame:
        """The population's correlation between a parameter and each numeric column of `scores`.

        `on` names its column of subjects, by default as in the trials. The interval allows both for
        the uncertainty of each subject's value and for the sampling of people. The parameter is on
        the scale of its link, and averaged over conditions unless `at` picks some. With
        `between=(column, first, second)` it is each subject's difference, first − second.
        """
        seed = int(generator(random_seed).integers(2**63))
        table = score_table(
            self.spec, self.vectors(), parameter, scores, on, between, at, prob, seed
        )
        self.warn_unless_converged("these correlations")
        return table

    def hypothesis(
        self, hypothesis: Hypotheses, *, prob: float = 0.95, random_seed: Seed = 0
    ) -> pd.DataFrame:
        """Test one or a list of texts such as "v_stim[WL] > v_stim[WW]" or "a_theta = 0".

        They hold arithmetic on the names of `summary()`. `mean`, `lower` and `upper` describe left
        minus right. `bayes_factor` is in favour of the hypothesis: the Savage–Dickey ratio for `=`,
        and otherwise posterior odds over prior odds. `probability` is the posterior's, for `=` from
        even prior odds. `bound` says if the factor is only a limit. `half_prior` and `double_prior`
        are the factor under priors of half and twice the width for the names in the hypothesis.
        """
        parsed = parse_hypotheses(hypothesis, self.spec)
        rng = generator(random_seed)
        edited = bool(self.run.get("edited"))
        table = hypothesis_table(self.spec, self.vectors(), parsed, prob, rng, edited)
        self.warn_unless_converged("these hypotheses")
        return table

    def marginal_likelihood(self, random_seed: Seed = None) -> evidence.Evidence:
        """The `log` of the probability of the data under the model, and its standard error `se`.

        It comes from bridge sampling, and depends on the priors however many trials there are.
        """
        self.require_known_priors("A marginal likelihood")
        found = evidence.marginal_likelihood(self.spec, self.vectors(), generator(random_seed))
        self.warn_unless_converged("its marginal likelihood")
        if not found.reliable:
            notify(evidence.unreliable("", found))
        return found

    def require_known_priors(self, result: str) -> None:
        """Refuse a result that needs the priors, if they may have been edited in PyMC."""
        if self.run.get("edited"):
            raise InputError(
                f"{result} needs the fit's priors, and those are not known here, since its "
                "pymc_model was edited. Give them with priors=, and fit again."
            )

    def extend(
        self,
        draws: Draws = 1000,
        *,
        cores: int | None = None,
        progressbar: bool = True,
        random_seed: Seed = None,
    ) -> Self:
        """A new fit, in which each chain goes on for `draws` more. This one stays as it is.

        With "auto" the chains go on until the verdict holds.
        """
        longer = extend(self.spec, self.idata, draws, cores, progressbar, random_seed)
        return self.of_sample(self.model, longer)

    def predict(
        self, trials: pd.DataFrame | None = None, *, draws: int = 200, random_seed: Seed = None
    ) -> pd.DataFrame:
        """Simulated trials with a `draw` column, for the fitted design or for new `trials`.

        A subject that was not fitted gets new random effects in each draw.
        """
        require_count("draws", draws, most=limits.DRAWS.most)
        simulation.require_room_for_rows(self.spec, trials, draws)
        rng = generator(random_seed)
        return simulation.predictions(self.spec, self.some_vectors(draws, rng), trials, rng)

    def log_likelihoods(self) -> Iterator[tuple[Indices, Floats]]:
        """Some trials' positions and their log-likelihood by chain and draw, a chunk at a time."""
        vectors = self.vectors()
        size = max(128, _CHUNK_VALUES // vectors[..., 0].size)
        return pointwise.log_likelihoods(self.spec, vectors, size)

    def add_prior(self, draws: int = 10_000, *, random_seed: Seed = None) -> None:
        """Put draws from the priors in `idata`, for `az.bayes_factor` and ArviZ's prior plots."""
        require_count("draws", draws, most=limits.DRAWS.most)
        self.require_known_priors("add_prior")
        coefficients = self.spec.coefficients
        simulation.require_room_for_draws(coefficients.size, draws)
        vectors = JointPrior(self.spec).sample(
            draws, range(coefficients.size), generator(random_seed)
        )
        self.idata["prior"] = posterior_of(coefficients, vectors[None])

    def trial_estimates(self, *, draws: int = 200, random_seed: Seed = 0) -> pd.DataFrame:
        """The trials, with each one's `drift` and `noise`, their 95% intervals, and `p_lapse`.

        Given the parameters, these depend on a trial's time and choice alone. To relate drift
        to a neural signal, put the signal in the formula instead.
        """
        return trial_estimates(
            self.spec, self.idata, self.some_vectors, draws, generator(random_seed)
        )

    def save(self, path: Location, *, overwrite: bool = False) -> None:
        """Write one netCDF file, from which `load` gives the whole fit back.

        A file that is already there is replaced only with `overwrite=True`.
        """
        storage.save(self.spec, self.idata, path, overwrite)


def uninterrupted[F: Fit[Any]](fit: F) -> F:
    """For one fit among many, where Ctrl-C is meant to stop them all."""
    if fit.run.get("interrupted"):
        raise KeyboardInterrupt
    return fit
