"""Timing helpers shared by both sides of a comparison."""

import json
import resource
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any


def best_seconds(work: Callable[[], Any], budget: float = 2.0) -> float:
    """The fastest of repeated calls, after one call that may compile."""
    work()
    times: list[float] = []
    while sum(times) < budget or len(times) < 3:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def serve(jobs: Mapping[str, Callable[..., dict[str, Any]]]) -> None:
    """Run the job named on the command line, and print its result as the last line."""
    result = jobs[sys.argv[1]](**json.loads(sys.argv[2]))
    print("\n" + json.dumps(result))


def peak_gb() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
