"""swhend with `engine = "xrt"`, on a real Slurm."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

from service.test_dispatch_on_slurm import block_both, decided, dispatching, report
from support import eventually, running
from swhen.client import NoDaemonError

from .simulated import ONE_CARD, PATIENCE, PYTHON

SWAPPED = "the FPGA has swapped in a model of"


def on_fpga(timeout=PATIENCE):
    cards = {f"xrt.cards.{card}": str(path) for card, path in ONE_CARD.items()}
    return cards | {"engine": "xrt", "xrt.python": PYTHON, "xrt.timeout_seconds": timeout}


def engine(slurm):
    """None until it has read the queue."""
    with slurm.client() as client, suppress(NoDaemonError):
        status = client.status()
        return status.engine if status.pending_jobs else None


def listed(slurm):
    with slurm.client() as client:
        return sorted(job.job_id for each in client.dispatch().schedules for job in each.jobs)


def drivers(slurm):
    children = psutil.Process(slurm.sandbox.cluster.pids["swhend"]).children()
    return running("driver.py", children)


@contextmanager
def daemon_at(moment, slurm, name):
    """swhend with its clock stopped, since decisions depend on the time."""
    config = slurm.folder / "stopped.toml"
    settings = (slurm.folder / "swhen.toml").read_text()
    config.write_text(settings.replace('engine = "xrt"', f'engine = "{name}"'))
    script = f"import time; time.time = lambda: {moment}; from swhen.cli.daemon import main; main()"
    with subprocess.Popen([sys.executable, "-c", script, "--config", config], env=slurm.env) as own:
        try:
            eventually(lambda: engine(slurm))
            yield
        finally:
            own.terminate()


def test_it_decides_just_as_with_the_cpu(slurm):
    with dispatching(slurm, "shadow", **on_fpga()):
        block_both(slurm)
        ids = [
            slurm.submit("-p", names, f"-t{limit}", f"-n{tasks}")
            for names in ("left,right", "right", "right,left")
            for limit in (3000, 15, 400, 90)
            for tasks in (1, 4)
        ]
        decided(slurm, ids, is_applied=False)
        slurm.stop("swhend")
        moment, reports = time.time() + 1, {}
        for name in ("cpu", "xrt"):
            with daemon_at(moment, slurm, name):
                decided(slurm, ids, is_applied=False)
                reports[name] = report(slurm) | {"snapshot_age": 0}
                assert engine(slurm) == name
                assert set(ids) <= set(listed(slurm))
        assert reports["xrt"] == reports["cpu"]
        assert len({each["site_factor"] for each in reports["xrt"]["decisions"]}) >= 4


def test_it_swaps_models_outlasts_its_card_and_takes_it_back_on_a_reload(slurm, fault):
    def submit_more():
        """Every job so far is then listed, and only once."""
        for limit in ("-t2000", "-t900"):
            ids.append(slurm.submit("-p", "left,right", limit, "-n4", script="true"))
        eventually(lambda: [job_id for job_id in listed(slurm) if job_id not in blockers] == ids)

    with dispatching(slurm, **on_fpga(timeout=5)):
        blockers, ids = block_both(slurm), []
        submit_more()
        swaps, (driver,) = slurm.log("swhend").count(SWAPPED), drivers(slurm)
        slurm.swhen("train")
        eventually(lambda: slurm.log("swhend").count(SWAPPED) > swaps)
        submit_more()
        assert (engine(slurm), drivers(slurm)) == ("xrt", [driver])

        for word, failure in ("hang", "took more than 5 s"), ("shuffle", "was wrong"):
            fault.write_text(word)
            submit_more()
            eventually(lambda: engine(slurm) == "cpu")
            assert failure in slurm.swhen("status", check=False).stdout
            assert not drivers(slurm)
            fault.unlink()
            slurm.kill("swhend", signal.SIGHUP)
            eventually(lambda: engine(slurm) == "xrt")

        slurm.run("scancel", *blockers)
        for job_id in ids:
            slurm.wait_for(job_id, "COMPLETED")
        (driver,) = drivers(slurm)
        slurm.stop("swhend", signal.SIGKILL)
        eventually(lambda: not driver.is_running())
