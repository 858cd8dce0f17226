"""nutpie's NUTS on the compiled posterior."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import nutpie
import xarray as xr
from nutpie.compile_pymc import CompiledPyMCModel

from ..support.arrays import Floats
from .initialisation import Initialisation
from .sampler_statistics import aligned_energy, with_arviz_names


def run_nuts(initial: Initialisation, options: Mapping[str, Any]) -> tuple[Floats, xr.Dataset]:
    """Working vectors by chain and draw, and the sampler's statistics."""
    posterior = initial.posterior
    size = initial.posterior.size
    # This class is how nutpie takes a pair of C functions. Nothing in it needs PyMC.
    compiled = CompiledPyMCModel(
        dims={},
        compiled_logp_func=posterior,
        compiled_expand_func=posterior.expander,
        initial_point_func=initial.start,
        shared_data={},
        shared_var_keys={},
        user_data=posterior.table,
        n_expanded=size,
        shape_info=(["vector"], [slice(0, size)], [(size,)]),
        logp_func=None,
        expand_func=None,
        _n_dim=size,
        _shapes={"vector": (size,)},
        _coords={},
    )
    # A blocking call would swallow Ctrl-C, and return the unfinished chains as if they were whole.
    running = nutpie.sample(compiled, **{**options, "save_warmup": False, "blocking": False})
    try:
        tree = running.wait()
    except BaseException:
        running.cancel()
        raise
    statistics = tree["sample_stats"].to_dataset()
    numeric = [name for name, x in statistics.items() if x.dtype != object and x.ndim == 2]
    statistics = with_arviz_names(statistics[numeric])
    # Its energy holds a constant from each chain's mass matrix, which would set two runs apart.
    statistics["energy"] = aligned_energy(statistics["energy"], statistics["lp"], size)
    return np.asarray(tree["posterior"]["vector"]), statistics
