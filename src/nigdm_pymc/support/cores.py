"""How many cores this program may use, and how chains share them."""

import math
import os

# Where Slurm, Grid Engine, PBS, Torque and LSF state a job's cores. Not every cluster also confines
# the job to them.
_ALLOCATIONS = (
    "SLURM_CPUS_PER_TASK",
    "SLURM_CPUS_ON_NODE",
    "NSLOTS",
    "NCPUS",
    "PBS_NUM_PPN",
    "LSB_DJOB_NUMPROC",
)


def available_cores() -> int:
    """The fewest that the machine, its affinity mask, a container or a cluster's job allows."""
    from joblib import cpu_count  # it takes a tenth of a second to import

    stated = (os.environ.get(name, "") for name in _ALLOCATIONS)
    return min(
        [int(cpu_count()), *(int(text) for text in stated if text.isdecimal() and int(text))]
    )


def share_out(cores: int, chains: int, most_threads: int) -> tuple[int, int]:
    """How many chains to run at once, and on how many threads each, to finish soonest."""

    def threads(at_once: int) -> int:
        return min(cores // at_once, most_threads)

    def duration(at_once: int) -> float:
        # About a tenth of an evaluation cannot be shared.
        largest_share = math.ceil(most_threads / threads(at_once)) / most_threads
        return math.ceil(chains / at_once) * (0.1 + 0.9 * largest_share)

    at_once = min(range(min(cores, chains), 0, -1), key=duration)
    return at_once, threads(at_once)
