"""What install.py runs in each environment: one job for every dependency that has one."""

import importlib.metadata
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pyreadstat
import rdata
from packaging.requirements import Requirement
from packaging.version import Version
from scipy.io import savemat

import nigdm_pymc as nigdm

DATA = Path(__file__).resolve().parents[1] / "data"
SHORT = {"draws": 100, "tune": 100, "chains": 2, "progressbar": False, "random_seed": 1}


def import_everything() -> None:
    for module in pkgutil.walk_packages(nigdm.__path__, "nigdm_pymc."):
        importlib.import_module(module.name)


def read_files() -> None:
    table = pd.read_csv(DATA / "hierarchical.csv").head(100)
    table.to_parquet("trials.parquet")
    table.to_excel("trials.xlsx", index=False)
    rdata.write_rds("trials.rds", table[["rt", "response"]])
    pyreadstat.write_sav(table, "trials.sav")
    savemat("trials.mat", table[["rt", "response"]].to_dict("list"))
    for kind in ("parquet", "xlsx", "rds", "sav", "mat"):
        np.testing.assert_allclose(nigdm.read_trials(f"trials.{kind}")["rt"], table["rt"])


def build_design() -> None:
    trials = nigdm.read_trials(DATA / "hierarchical.csv").assign(x=lambda table: table.index % 50)
    model = nigdm.Model(trials, v="condition + bs(x, df=4) + I(x > 20)")
    assert sum(name.startswith("v_bs") for name in model.coefficients.labels) == 4


def fit_and_report() -> None:
    command = [Path(sys.executable).with_name("nigdm"), "fit", DATA / "hierarchical.csv"]
    subprocess.run(
        [*command, "--subject", "subject", "--v", "condition", "--seed", "1"], check=True
    )
    fit = nigdm.load("results")
    written = pd.read_csv("results/summary.csv")["mean"]
    np.testing.assert_allclose(fit.summary(effects=True)["mean"], written)
    fit.add_log_likelihood()
    fit.save("again.nc")
    assert np.isfinite(az.loo(az.from_netcdf("again.nc")).elpd)
    assert "Converged" in Path("results/report.html").read_text(encoding="utf-8")


def own_pymc_model() -> None:
    trials = nigdm.simulate(200, v=2, a=1.5, t=0.3, sn=0.3, random_seed=1)
    with pm.Model():
        observed = trials[["rt", "response"]].to_numpy()
        nigdm.NIGDM("y", v=pm.Normal("v", 0, 2), a=1.5, t=0.3, sv=0, sn=0.3, observed=observed)
        drawn = pm.sample_posterior_predictive(pm.sample(**SHORT), progressbar=False)
    upper = (drawn["posterior_predictive"]["y"][..., 1] == 1).mean()
    assert abs(upper - (trials["response"] == 1).mean()) < 0.05


def wiener() -> nigdm.Model:
    trials = nigdm.simulate(200, v=1, a=1.5, t=0.3, random_seed=1)
    return nigdm.Model(trials, sv=0, sn=0, lapse=0)


def study(where: int | str) -> None:
    with nigdm.workers(where) as executor:
        found = nigdm.recover(wiener(), replicates=2, executor=executor, **SHORT)
    assert not found.fits["failed"].any()


def extras() -> None:
    from distributed import LocalCluster

    assert abs(wiener().fit(sampler="numpyro", **SHORT).summary()["mean"]["v"] - 1) < 0.4
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **options) as cluster:
        study(cluster.scheduler_address)


def beside_hssm() -> None:
    import hssm

    model = hssm.HSSM(wiener().trials[["rt", "response"]]).pymc_model
    assert np.isfinite(model.compile_logp()(model.initial_point()))


def versions() -> dict[str, tuple[Version, Version]]:
    """Each installed dependency's version, and its lower bound."""
    installed = {re.sub("[_.]", "-", x.name.lower()): x for x in importlib.metadata.distributions()}
    return {
        needed.name: (Version(installed[needed.name].version), Version(bound.version))
        for needed in map(Requirement, importlib.metadata.requires("nigdm-pymc"))
        for bound in needed.specifier
        if bound.operator == ">=" and needed.name in installed
    }


if __name__ == "__main__":
    found = versions()
    print(", ".join(f"{name} {version}" for name, (version, _) in found.items()), flush=True)
    import_everything()
    read_files()
    build_design()
    fit_and_report()
    own_pymc_model()
    study(1)
    if sys.argv[1] == "hssm":
        beside_hssm()
    else:
        extras()
        untested = [name for name, (version, bound) in found.items() if version != bound]
        assert not untested, f"No install reaches the lower bound of {untested}. Raise it."
