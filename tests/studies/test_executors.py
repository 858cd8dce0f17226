"""Studies in real processes, which are really killed."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor, Executor, Future

import pytest

from nigdm_pymc import InputError, Model
from nigdm_pymc.studies.executors import workers
from nigdm_pymc.studies.recovery import recover

pytestmark = [
    pytest.mark.filterwarnings("ignore::nigdm_pymc.ConvergenceWarning"),
    pytest.mark.skipif(os.name != "posix", reason="the tests send SIGKILL"),
]
STUDY = {"replicates": 5, "random_seed": 1}

# It has no __main__ guard. Its third replicate says which process it is in, and then hangs.
SCRIPT = """
import os, time
import pandas as pd
from nigdm_pymc import Model as Plain
from nigdm_pymc.studies.executors import workers
from nigdm_pymc.studies.recovery import recover

class Model(Plain):
    def fit(self, **options):
        if len(os.listdir("fitted")) == 3:  # the warm-up, and two replicates
            os.mkdir(f"worker-{os.getpid()}")
            time.sleep(100)
        os.mkdir(f"fitted/{time.time_ns()}")
        return super().fit(**options)

os.mkdir("fitted")
model = Model(pd.DataFrame({"trial": range(60)}), sv=0, sn=0, lapse=0)
with workers(1) as executor:
    options = {"draws": 60, "tune": 60, "chains": 2, "executor": executor}
    recover(model, replicates=5, out="study", random_seed=1, **options)
"""


@pytest.fixture(scope="module")
def unbroken(wiener, quick):
    return recover(wiener, **STUDY, **quick)


def assert_same_study(study, unbroken):
    assert study.fits["replicate"].tolist() == [0, 1, 2, 3, 4]
    assert study.fits["checksum"].tolist() == unbroken.fits["checksum"].tolist()
    assert study.fits["checksum"].nunique() == 5
    assert study.estimates["truth"].equals(unbroken.estimates["truth"])


def dying(model, folder):
    """The model, with a log of finished fits. Its worker kills itself once, in the third."""
    parent, log, died = os.getpid(), folder / "log", folder / "died"

    class Dying(Model):
        def fit(self, **options):
            fit = super().fit(**options)
            if os.getpid() == parent:
                return fit
            if log.exists() and len(log.read_text().split()) == 2 and not died.exists():
                died.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            with log.open("a") as file:
                print(self.trials["rt"].sum(), file=file)
            return fit

    return Dying.of(model.spec)


def wait_until(condition, seconds=180):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.05)


def running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def test_a_killed_worker_is_replaced_and_no_finished_fit_is_redone(
    wiener, quick, unbroken, tmp_path
):
    with workers(1) as executor:
        study = recover(dying(wiener, tmp_path), **STUDY, **quick | {"executor": executor})
    assert (tmp_path / "died").exists()
    assert_same_study(study, unbroken)
    finished = (tmp_path / "log").read_text().split()
    assert len(finished) == len(set(finished)) == 5


def test_a_killed_study_leaves_no_worker_and_resumes(wiener, quick, unbroken, tmp_path):
    def stamps():
        return {p.name: p.stat().st_mtime_ns for p in tmp_path.glob("study/replicates/*.json")}

    (tmp_path / "script.py").write_text(SCRIPT)
    child = subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path)
    try:
        wait_until(lambda: child.poll() or (len(stamps()) == 2 and any(tmp_path.glob("worker-*"))))
    finally:
        child.kill()
    assert child.wait() == -signal.SIGKILL
    worker = int(next(tmp_path.glob("worker-*")).name.removeprefix("worker-"))
    wait_until(lambda: not running(worker), 20)
    before = stamps()
    study = recover(wiener, replicates=5, out=tmp_path / "study", **quick)
    assert_same_study(study, unbroken)
    assert len(stamps()) == 5
    assert before.items() < stamps().items()


def test_a_dask_cluster_gives_the_same_study_although_a_worker_dies(
    wiener, quick, unbroken, tmp_path
):
    distributed = pytest.importorskip("distributed")
    here = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    here["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **here) as cluster,
        workers(cluster.scheduler_address) as executor,
    ):
        study = recover(dying(wiener, tmp_path), **STUDY, **quick | {"executor": executor})
    assert (tmp_path / "died").exists()
    assert_same_study(study, unbroken)


def test_workers_run_side_by_side_with_one_thread_each(tmp_path, monkeypatch):
    def meet(name):
        (tmp_path / name).touch()
        for _ in range(1200):
            if len(os.listdir(tmp_path)) == 2:
                return os.getpid(), os.environ["OPENBLAS_NUM_THREADS"]
            time.sleep(0.05)
        raise TimeoutError

    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "4")
    with workers(2) as executor:
        pids, threads = zip(*executor.map(meet, "ab"), strict=True)
    assert len(set(pids)) == 2
    assert threads == ("1", "1")
    assert not any(map(running, pids))


def test_a_task_that_always_kills_its_worker_is_given_up():
    with workers(1) as executor, pytest.raises(BrokenExecutor, match="3 workers in turn"):
        executor.submit(os._exit, 1).result()


def test_an_interruption_ends_the_running_tasks(tmp_path):
    def hang():
        (tmp_path / str(os.getpid())).touch()
        time.sleep(100)

    with contextlib.suppress(KeyboardInterrupt), workers(1) as executor:
        future = executor.submit(hang)
        wait_until(lambda: os.listdir(tmp_path))
        raise KeyboardInterrupt
    assert future.exception() is not None
    assert not running(os.listdir(tmp_path)[0])


def test_what_a_broken_executor_finished_is_kept(wiener, quick, tmp_path):
    class Breaking(Executor):
        left = 2

        def submit(self, function, job):
            if not self.left:
                raise BrokenExecutor("A process was terminated.")
            self.left -= 1
            (future := Future()).set_result(function(job))
            return future

    with pytest.raises(InputError, match=r"lost its workers.*holds the 2 finished replicates"):
        recover(wiener, out=tmp_path, **STUDY, **quick | {"executor": Breaking()})
    assert len(list(tmp_path.glob("replicates/*.json"))) == 2


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("nigdm_pymc.studies.executors._CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:  # ours, and not listening
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler answers"), workers(address):
            pass


@pytest.mark.parametrize("where", [0, 2.5, "4", " "])
def test_a_bad_number_of_workers_is_refused(where):
    with pytest.raises(InputError, match="number"), workers(where):
        pass
