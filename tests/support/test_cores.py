import os

import joblib
import pytest

from nigdm_pymc.support import cores
from nigdm_pymc.support.cores import available_cores, share_out


@pytest.fixture(autouse=True)
def outside_a_cluster(monkeypatch):
    for name in cores._ALLOCATIONS:
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, 64),
        ({"SLURM_CPUS_PER_TASK": "6", "SLURM_CPUS_ON_NODE": "24"}, 6),
        ({"NSLOTS": "3"}, 3),
        ({"NCPUS": "128"}, 64),
        ({"LSB_DJOB_NUMPROC": "2", "NSLOTS": "0", "NCPUS": "all"}, 2),
    ],
)
def test_a_clusters_allocation_is_respected(monkeypatch, variables, expected):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 64)
    for name, text in variables.items():
        monkeypatch.setenv(name, text)
    assert available_cores() == expected


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="there are no affinity masks")
def test_so_is_an_affinity_mask(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {5})
    assert available_cores() == 1


@pytest.mark.parametrize(
    ("available", "chains", "shards", "expected"),
    [
        (2, 4, 8, (2, 1)),
        (2, 1, 8, (1, 2)),
        (16, 4, 8, (4, 4)),
        (16, 4, 1, (4, 1)),
        (6, 4, 16, (2, 3)),
    ],
)
def test_cores_go_to_chains_first_and_then_to_their_gradients(available, chains, shards, expected):
    assert share_out(available, chains, shards) == expected


def test_no_more_cores_are_used_than_were_given():
    for available in range(1, 20):
        for chains in range(1, 9):
            at_once, threads = share_out(available, chains, 16)
            assert at_once <= chains
            assert at_once * threads <= available
