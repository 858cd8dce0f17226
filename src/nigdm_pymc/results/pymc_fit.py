"""`PymcFit`: the draws of a user's own PyMC model, with what can be done without formulas."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.sampler_statistics import with_arviz_names
from ..inference.tree import SAMPLE_DIMS
from ..inference.verdict import Verdict, judge_foreign
from ..likelihood.pointwise import log_recorded
from ..likelihood.process import Process
from ..likelihood.task import Task
from ..specification import simulation
from ..specification.design import Design
from ..support import limits
from ..support.arrays import Floats, Indices, Mask, Seed, Values, generator
from ..support.errors import InputError, Notice, counted, require_count
from ..support.levels import label
from ..trials.trials import Trials
from . import display
from .base_fit import BaseFit
from .fit import Fit
from .grid import MOST_NUMBERS

if TYPE_CHECKING:
    import pymc as pm

    from ..pymc_backend.foreign import ObservedTrials

MOST_SHOWN = 20  # summary() takes a variable with more elements for random effects
# The graph gives all trials at once, so each pass over the draws takes as many as this allows.
_PASS_VALUES = 64_000_000
_CHUNK_VALUES = 8_000_000
_ROUNDING = 1e-12
_OWN = "This fit comes from a PyMC model of your own"
NO_FORMULAS = (
    f"{_OWN}, and that needs the formulas and priors of a nigdm.Model. Work from fit.draws() or "
    "fit.idata, with pandas, ArviZ or PyMC, or write the model with define=."
)
NO_PRIORS = (
    f"{_OWN}, whose priors are not in the form that nigdm.Model has them. So compare it by LOO, "
    "draw its priors with pm.sample_prior_predictive, or write it with define=."
)
# Why it lacks these members of `Fit`. It lacks the others for want of formulas.
_WHY_ABSENT = {
    "marginal_likelihood": NO_PRIORS,
    "add_prior": NO_PRIORS,
    "extend": f"{_OWN}. Run pm.sample with more draws, and then from_pymc again.",
    "save": (
        f"{_OWN}. Such a model is code, and a saved fit holds none, so that it is safe to open. "
        "Save the draws with fit.idata.to_netcdf(path), keep the script that builds the model, and "
        "call from_pymc again."
    ),
}


@dataclass(frozen=True, eq=False)
class PymcDesign(Design):
    """`conditions` are the columns that checks are split by."""

    observed: "ObservedTrials"
    trials: Trials
    task: Task
    subject: str | None
    conditions: Mapping[str, bool]
    notices: tuple[Notice, ...] = ()

    @property
    def process(self) -> Process:
        return self.observed.op.process

    @property
    def predictor_columns(self) -> dict[str, bool]:
        return {name: not self._is_continuous(name) for name in self.conditions}

    def _is_continuous(self, name: str) -> bool:
        column = self.table[name]
        return column.dtype.kind in "iuf" and column.nunique() > MOST_NUMBERS

    @property
    def factors(self) -> list[tuple[str, ...]]:
        return [(self.subject,)] if self.subject else []


def _element_labels(array: xr.DataArray) -> list[str]:
    levels = [map(label, array[dim].to_numpy().tolist()) for dim in array.dims[2:]]
    cells = itertools.product(*levels)
    return [f"{array.name}[{', '.join(cell)}]" if cell else str(array.name) for cell in cells]


class PymcFit(BaseFit):
    """What `from_pymc` returns. `model` is the `pm.Model`, and `idata` a copy of its draws.

    It has no formulas, and so none of the methods of `Fit` that need them, such as `parameters`,
    `hypothesis` or `save`. Asking for one gives an error that says what to do instead.
    """

    def __init__(
        self, model: "pm.Model", idata: xr.DataTree, design: PymcDesign, names: list[str]
    ) -> None:
        if "sample_stats" in idata.children:  # the sampler's own names stay, beside ArviZ's
            stats = idata["sample_stats"].to_dataset()
            idata["sample_stats"] = stats.assign(with_arviz_names(stats))
        super().__init__(idata)
        self.model = model
        self._design = design
        self._names = names

    if not TYPE_CHECKING:  # a type checker would then allow every name

        def __getattr__(self, name: str) -> NoReturn:
            message = f"'{type(self).__name__}' object has no attribute '{name}'"
            if name in vars(Fit) and not name.startswith("_"):
                message += f". {_WHY_ABSENT.get(name, NO_FORMULAS)}"
            raise AttributeError(message, name=name, obj=self)

    @property
    def design(self) -> PymcDesign:
        """The trials and the task, as checks need them."""
        return self._design

    @property
    def run(self) -> dict[str, Any]:
        """What PyMC recorded of the run."""
        return {str(name): x for name, x in self.idata["posterior"].attrs.items()}

    def __repr__(self) -> str:
        return display.as_text(self.summary(), None, self.diagnose())

    def _repr_html_(self) -> str:
        title = f"PyMC model of {counted(len(self.design.table), 'trial')}"
        return display.as_html(title, self.summary(), None, self.diagnose())

    def variables(self, effects: bool = True) -> list[xr.DataArray]:
        """By chain, draw and any other dimensions, with the large ones last."""
        posterior = self.idata["posterior"].to_dataset()
        arrays = [posterior[name].transpose(*SAMPLE_DIMS, ...) for name in self._names]
        small = [x for x in arrays if x[0, 0].size <= MOST_SHOWN]
        large = [x for x in arrays if x[0, 0].size > MOST_SHOWN]
        return [*small, *large] if effects or not small else small

    def labels(self, effects: bool = True) -> list[str]:
        """The rows of `summary(effects=effects)`. A variable of over 20 elements is an effect."""
        return [text for array in self.variables(effects) for text in _element_labels(array)]

    def vectors(self) -> Floats:
        """The posterior as one array: chain, draw, and `labels()`."""
        arrays = [x.to_numpy().reshape(*x.shape[:2], -1) for x in self.variables()]
        return np.concatenate(arrays, axis=2, dtype=float)

    def _layout(self) -> dict[str, tuple[slice, tuple[int, ...]]]:
        """Where each variable lies in a vector, and its shape."""
        layout = {}
        start = 0
        for array in self.variables():
            stop = start + array[0, 0].size
            layout[str(array.name)] = slice(start, stop), array.shape[2:]
            start = stop
        return layout

    def diagnose(self) -> Verdict:
        """A verdict with `.ok`, `.problems` and `.notes`. It covers every variable."""
        vectors = self.vectors()
        # The diagonal of a correlation matrix is constant by design, and no sign of a stuck chain.
        is_judged = np.ptp(vectors, axis=(0, 1)) > _ROUNDING * np.abs(vectors).max(axis=(0, 1))
        free = {rv.name for rv in self.model.free_RVs}
        for name, (part, _) in self._layout().items():
            if name in free and not is_judged[part].any():  # a free variable that never moved
                is_judged[part] = True
        labels = list(itertools.compress(self.labels(), is_judged))
        table = self._diagnostics.table(vectors[..., is_judged], labels)
        stats = xr.Dataset()
        if "sample_stats" in self.idata:
            stats = self.idata["sample_stats"].to_dataset()
        verdict = judge_foreign(table, len(vectors), stats)
        return dataclasses.replace(verdict, notes=(*verdict.notes, *map(str, self.design.notices)))

    def _values(self, vectors: Floats) -> Iterator[Values]:
        """The distribution's parameters for each row of `vectors`."""
        observed = self.design.observed
        layout = self._layout()
        needed = {name: layout[name] for name in observed.needed}
        for vector in vectors:
            draw = {name: vector[part].reshape(shape) for name, (part, shape) in needed.items()}
            yield observed.values(draw)

    def within_limits(self, vectors: Floats) -> Mask:
        """Which rows keep the distribution's parameters within their limits on every trial."""
        return np.array([*map(self.design.process.ranges.allow, self._values(vectors))])

    def simulated(self, vectors: Floats, rng: np.random.Generator) -> Iterator[Values]:
        """For each vector in turn, `rt` and `response` for the fitted trials."""
        design = self.design
        deadlines = design.task.deadlines(design.table)
        for values in self._values(vectors):
            design.observed.op.ranges.check(values)
            yield design.task.simulate(design.process, values, deadlines, rng)

    def predict(
        self, trials: pd.DataFrame | None = None, *, draws: int = 200, random_seed: Seed = None
    ) -> pd.DataFrame:
        """Simulated copies of the fitted trials, with a `draw` column."""
        if trials is not None:
            raise InputError(
                f"{_OWN}, so only you know how new trials enter it. Use pm.set_data and "
                "pm.sample_posterior_predictive, or leave out the trials."
            )
        require_count("draws", draws, most=limits.DRAWS.most)
        simulation.require_room_for_rows(self.design, None, draws)
        rng = generator(random_seed)
        drawn = self.simulated(self.some_vectors(draws, rng), rng)
        return simulation.as_copies(self.design.trials, [*drawn])

    def log_likelihoods(self) -> Iterator[tuple[Indices, Floats]]:
        """Some trials' positions and their log-likelihood by chain and draw, a chunk at a time."""
        design = self.design
        vectors = self.vectors()
        flat = vectors.reshape(-1, vectors.shape[2])
        count = len(design.trials)
        outcomes = design.trials.observed()
        passes = min(count, 1 + count * len(flat) // _PASS_VALUES)
        for rows in np.array_split(np.arange(count), passes):
            logs = np.empty((len(flat), len(rows)))
            part = slice(rows[0], rows[-1] + 1)
            for k, values in enumerate(self._values(flat)):
                inputs = {name: x[part] if x.ndim else x for name, x in (values | outcomes).items()}
                logs[k] = log_recorded(design.process, design.task, inputs)
            chunks = min(len(rows), 1 + logs.size // _CHUNK_VALUES)
            for chunk in np.array_split(np.arange(len(rows)), chunks):
                yield rows[chunk], logs[:, chunk].reshape(*vectors.shape[:2], -1)
