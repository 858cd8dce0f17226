"""Is each oversized request refused within 10 s of processor time, under a cap of 2 GB?

    python validation/limits.py

It runs on Linux, and takes about a minute once the kernels are compiled.
"""

import gzip
import os
import resource
import struct
import sys
import tempfile
import time
import warnings
import zipfile
import zlib
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import ipc, parquet

import nigdm_pymc as nigdm

CAP = 2_000_000_000
SECONDS = 10
PROCESS = {"v": 1, "a": 1.5, "t": 0.3}
WIENER = {"sv": 0, "sn": 0, "lapse": 0}


def trials_of(count: int, subjects: int = 1, columns: int = 0) -> pd.DataFrame:
    rows = np.arange(count)
    table = {"rt": 0.4 + rows % 97 / 100, "response": np.where(rows % 5, 1, -1)}
    table |= {"subject": rows % subjects, "x": rows % 101 / 50, "y": rows % 103 / 50}
    return pd.DataFrame(table | {f"note{k}": rows for k in range(columns)})


def fitted(trials: pd.DataFrame, draws: int, **formulas: str) -> nigdm.Fit:
    """A short fit, whose draws are repeated until it has that many."""
    model = nigdm.Model(trials, **formulas, **WIENER)
    fit = model.fit(10, tune=20, chains=1, progressbar=False, random_seed=1)
    return nigdm.Fit(model, fit.idata.isel(draw=np.arange(draws) % 10, missing_dims="ignore"))


def write_expanding_files(folder: Path) -> None:
    """Files of a few MB at most, each of which would expand past a limit."""
    block = pa.table({"rt": np.full(10**6, 0.5), "response": np.ones(10**6)})
    note = pa.DictionaryArray.from_arrays(np.zeros(10**6, "int32"), ["x" * 10_000])
    for name, table, copies in ("rows", block, 200), ("text", block.append_column("note", note), 1):
        with parquet.ParquetWriter(
            folder / f"{name}.parquet", table.schema, store_schema=False
        ) as writer:
            for _ in range(copies):
                writer.write_table(table)
    # gzip allows members end to end, so one compressed block can be repeated.
    rows = gzip.compress(b"0.5,1\n" * 10**7)
    zeros = gzip.compress(bytes(10**8))
    (folder / "rows.csv.gz").write_bytes(gzip.compress(b"rt,response\n") + rows * 50)
    (folder / "line.csv.gz").write_bytes(gzip.compress(b"x" * 10**8) * 30)
    (folder / "list.json.gz").write_bytes(gzip.compress(b"[") + gzip.compress(b"{}," * 10**7) * 99)
    vector = b"X\n" + struct.pack(">5i", 2, 0x40000, 0x20300, 14, 375_000_000)
    (folder / "vector.rds").write_bytes(gzip.compress(vector) + zeros * 30)
    matrix = zlib.compress(struct.pack("<2I", 14, 3 * 10**9) + bytes(10**7))
    header = b"MATLAB 5.0 MAT-file".ljust(124) + b"\0\1IM" + struct.pack("<2I", 15, len(matrix))
    (folder / "matrix.mat").write_bytes(header + matrix)
    with h5py.File(folder / "hdf5.mat", "w", userblock_size=512) as stored:
        stored.create_dataset("rt", (10**5, 10**5), float, chunks=True)
    with (folder / "hdf5.mat").open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    long = block[:10_000].append_column("note", pa.array(["x" * 10_000] * 10_000))
    for name, table, copies in ("rows", block, 200), ("text", long, 30):
        packed = ipc.IpcWriteOptions(compression="zstd")
        with ipc.new_file(folder / f"{name}.feather", table.schema, options=packed) as writer:
            for _ in range(copies):
                writer.write_table(table)
    # calamine refuses the first by itself, and would take 3 GB for the second.
    for name, cell in ("corner", "XFD1000000"), ("stray", "CU1000000"):
        with pd.ExcelWriter(folder / f"{name}.xlsx", engine="openpyxl") as book:
            trials_of(2).to_excel(book)
            book.sheets["Sheet1"][cell] = 1
    with zipfile.ZipFile(folder / "long.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", b" " * 410_000_000)


def formula_requests() -> dict[str, object]:
    trials = trials_of(200_000, subjects=5000)
    labels = np.random.default_rng(1).choice(["p", "q"], (len(trials), 40))
    trials = trials.join(pd.DataFrame(labels, dtype="category").add_prefix("f"))
    factors = [f"f{k}" for k in range(40)]
    formulas = {
        "basis": "bs(x, degree=10000)",
        "product of bases": "poly(x, 30):poly(y, 30)",
        "levels": "C(subject):C(x)",
        "interaction": ":".join(factors),
        "product": "*".join(factors[:11]),
        "power": f"({'+'.join(factors)})^4",
        "slopes": "(C(x)|subject)",
    }
    return {name: partial(nigdm.Model, trials, v=text) for name, text in formulas.items()}


def requests() -> dict[str, object]:
    fit = fitted(trials_of(10_000), 60_000, v="x + y")
    many = fitted(trials_of(3000, subjects=1000), 100, subject="subject")
    model = fit.model
    wide = trials_of(1000, columns=300)
    design = nigdm.bandit_design([0.2, 0.8], trials=4, subjects=1000)
    rewards = ("reward_upper", "reward_lower")
    bandit = nigdm.LearningModel(design, subject="subject", trial="trial", rewards=rewards)
    line = np.linspace(0, 1, 3000)
    walk = nigdm.theory.simulate_reward_walk
    sampled = {"lapse": 0, "trial_effects": "sampled"}
    doubling = {f"k{n}": f"k{n + 1} * k{n + 1}" for n in range(45)} | {"k45": "1"}
    paired = many.model.trials.assign(pair=lambda x: pd.factorize(x["subject"])[0] // 2)
    scores = pd.DataFrame(np.eye(1000)).assign(subject=paired["subject"].unique())
    return {
        "trials": lambda: nigdm.Model(trials_of(5_000_001)),
        "sampled trials": lambda: nigdm.Model(trials_of(1_000_000), **sampled),
        "sampled draws": lambda: nigdm.Model(trials_of(20_000), **sampled).fit(100_000),
        "effects": lambda: nigdm.Model(trials_of(1_000_000, 500_000), subject="subject"),
        "deadline": lambda: nigdm.Model(trials_of(100), deadline=1500),
        "cut-off": lambda: nigdm.Model(trials_of(100), rt_range=(0.2, 3000)),
        "define": lambda: nigdm.Model(wide, v="k0", define={f"k{n}": "1" for n in range(10**6)}),
        "expression": lambda: nigdm.Model(wide, v="k" + " * k" * 10**5, define={"k": "1"}),
        "expression's steps": lambda: nigdm.Model(wide, v="k0", define=doubling),
        "groups": lambda: nigdm.Model(paired, v="(1|gr(subject, by=pair))"),
        "solutions": lambda: nigdm.ConflictModel(
            trials_of(10**6).assign(sign=1, x=np.linspace(0, 1, 10**6)), congruency="sign", a="x"
        ),
        "accumulators": lambda: nigdm.RaceModel(
            pd.DataFrame({"x": range(10**6 + 1)}), choices=range(10)
        ),
        "scores": lambda: many.correlate("v", scores),
        "fit's draws": lambda: many.model.fit(1_000_000),
        "fit's chains": lambda: model.fit(chains=10**6),
        "predict": lambda: fit.predict(draws=1_000_000),
        "predict, new trials": lambda: fit.predict(trials_of(2_000_000)),
        "predict, wide": lambda: fit.predict(wide, draws=40_000),
        "predict, effects": lambda: many.predict(many.model.trials[:1], draws=1_000_000),
        "predict, prior": lambda: model.predict(draws=100_000),
        "predict, learner": lambda: bandit.predict(draws=100_000),
        "add_predictions": lambda: fit.add_predictions(60_000),
        "add_log_likelihood": fit.add_log_likelihood,
        "trial_estimates": lambda: fit.trial_estimates(draws=10**9),
        "parameters": lambda: fit.parameters(at={"x": line, "y": line}),
        "at": lambda: fit.parameters(at={"x": range(10**12)}),
        "contrast": lambda: fit.contrast("v", "x", at={"x": line[:1000]}),
        "plot_parameters": lambda: nigdm.plot_parameters(fit, at={"x": line, "y": line}),
        "check, cells": lambda: nigdm.check_predictions(many, by="subject", draws=100_000),
        "check, effects": lambda: nigdm.check_predictions(many.model, draws=100_000),
        "plot_quantiles": lambda: nigdm.plot_quantiles(many, draws=100_000),
        "simulate": lambda: nigdm.simulate(10**9, **PROCESS),
        "simulate, steps": lambda: nigdm.simulate(50_000_000, dt=1e-5, **PROCESS),
        "simulate_paths": lambda: nigdm.simulate_paths(10**6, **PROCESS),
        "bandit_design": lambda: nigdm.bandit_design([0.2, 0.8], trials=10**5, subjects=10**5),
        "equivalence": lambda: nigdm.theory.equivalence(n=10**9),
        "equivalence, steps": lambda: nigdm.theory.equivalence(n=10**7, dt=1e-7),
        "reward walk": lambda: walk(10**7, [0, 0], [1, 1], a=10**6),
        "replicates": lambda: nigdm.recover(model, replicates=60_000, trials=[50, 100]),
        "study's trials": lambda: nigdm.recover(many.model, replicates=1, trials=10**6),
        "study's subjects": lambda: nigdm.calibrate(many.model, subjects=10**6),
        "study's sizes": lambda: nigdm.recover(many.model, replicates=1, trials=range(4900, 5000)),
        "study's draws": lambda: nigdm.recover(many.model, replicates=1, trials=5000, draws=10**5),
        "workers": lambda: nigdm.workers(10**6).__enter__(),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # The cap is on address space, of which Arrow's own allocator reserves 1 GB that it never uses.
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"
    if pa.default_memory_pool().backend_name != "system":
        os.execv(sys.executable, [sys.executable, __file__])
    calls = requests() | formula_requests()
    scratch = tempfile.TemporaryDirectory()
    write_expanding_files(Path(scratch.name))
    for path in sorted(Path(scratch.name).iterdir()):
        calls[path.name] = partial(nigdm.read_trials, path)
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    missed = []
    for name, call in calls.items():
        began = time.process_time()
        is_refused = False
        try:
            call()
            outcome = "NOT REFUSED"
        except nigdm.InputError as error:
            is_refused = True
            outcome = f"refused: {error}"
        except MemoryError:
            outcome = "OUT OF MEMORY"
        spent = time.process_time() - began
        if spent > SECONDS or not is_refused:
            missed.append(name)
        print(f"{name:<20} {spent:5.2f} s  {outcome}", flush=True)
    print(f"\nMissed: {', '.join(missed)}" if missed else "\nEvery request was refused in time.")
    sys.exit(bool(missed))
