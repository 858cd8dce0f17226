"""The worst errors of a route against tables made elsewhere: in the value, then in a partial."""

from pathlib import Path

import numpy as np
import pandas as pd
from families.diffusion.oracle import scaled_error, slope_error

from nigdm_pymc.families.conflict.process import CONFLICT
from nigdm_pymc.families.diffusion.process import TWO_OPTION
from nigdm_pymc.families.race.process import RaceProcess
from nigdm_pymc.likelihood.block import CDF, DENSITY

_STAN_NAMES = {"rt": "rt", "a": "a", "v": "v", "w": "z", "t0": "t", "sv": "sv", "sw": "sz"}


def read(name):
    return pd.read_csv(Path(__file__).parents[2] / "reference" / name)


def _columns(table):
    return {name: table[name].to_numpy(float) for name in table}


def direct(route):
    p = _columns(read("nigdm_logpdf.csv"))
    return abs(route(p)["log"] - p["logpdf"]).max(), None


def collapsing(route):
    p = _columns(read("collapse_logpdf.csv"))
    return abs(route(p)["log"] - p["logpdf"]).max(), None


def with_pulse(route):
    p = _columns(read("pulse_logpdf.csv"))
    return abs(route(p, process=CONFLICT)["log"] - p["logpdf"]).max(), None


def races(route, kind):
    p = _columns(read({"diffusion": "race_logpdf.csv", "ballistic": "lba_logpdf.csv"}[kind]))
    process = RaceProcess(kind, (1, 2, 3))
    shared = {
        x: p[name] for name in process.kind.each if name in p for x in process.inputs_of(name)
    }
    return abs(route(p | shared, process=process)["log"] - p["logpdf"]).max(), None


def extremes(route, fixed_noise=False):
    table = read("nigdm_extremes.csv")
    p = _columns(table.query("sn == 0").drop(columns=["sn", "d_sn"]) if fixed_noise else table)
    found = route(p)
    slopes = [slope_error(found[name[2:]], p[name]) for name in p if name.startswith("d_")]
    return scaled_error(found["log"], p["logpdf"]).max(), np.max(slopes)


def two_options(route):
    p = _columns(read("two_option_logpdf.csv"))
    return abs(route(p, process=TWO_OPTION)["log"] - p["logpdf"]).max(), None


def stan(route, file, ranges=True):
    """Stan's t0 is the lower edge of the range of t. `ranges=False` takes the rows without any."""
    table = pd.read_csv(file)
    table = table if ranges else table.query("sw == 0 and st0 == 0")
    if "note" in table:  # one published derivative is wrong, and its note has the right one
        corrected = table.note.astype(str).str.extract(r"\(([\d.]+)\)")[0].astype(float)
        table = table.assign(d_w=corrected.fillna(table.d_w))
    stan = _columns(table.select_dtypes("number"))
    p = {name: stan[column] for column, name in _STAN_NAMES.items()} | {"st": stan["st0"]}
    p |= {"t": p["t"] + p["st"] / 2, "response": np.where(table.boundary == "upper", 1.0, -1.0)}
    p = p | {"sn": 0.0} if ranges else {k: x for k, x in p.items() if k not in ("sz", "st")}
    side, column = (DENSITY, "log_pdf") if "log_pdf" in table else (CDF, "log_cdf")
    found = {"sz": 0, "st": 0} | route(p, side)
    partials = {column: found[name] for column, name in _STAN_NAMES.items()}
    # Where a width is 0, Stan reports 0 in place of the one-sided derivative.
    partials["st0"] = np.where(stan["st0"] > 0, found["st"] + found["t"] / 2, 0)
    slopes = [slope_error(partial, stan[f"d_{name}"]) for name, partial in partials.items()]
    return abs(found["log"] - stan[column]).max(), np.max(slopes)
