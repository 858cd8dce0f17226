"""How many cores this program may use."""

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
