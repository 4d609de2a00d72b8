import json
import signal
import subprocess
import sys
from contextlib import closing

import pytest

from daemons import daemon_on
from support import ROOT, eventually, refusal, swhen
from swhen.api import forecast_pb2 as pb
from swhen.api.convert import from_message, to_message
from swhen.client import (
    Broker,
    Client,
    Criteria,
    Forecast,
    Outlook,
    Placement,
    Plan,
    Request,
    Status,
    Submission,
    WaitCurve,
)

JOB = Submission(time_limit=3600, tasks=16)


@pytest.fixture(scope="module")
def client(trained_db):
    with daemon_on(trained_db) as daemon, Client(daemon.address) as client:
        yield client


def test_values_cross_the_wire_unchanged_zeros_too():
    forecast = Forecast(Status.OK, 0, "", Request(gpus=0, cpus=2), WaitCurve((0.0,) * 14 + (1.0,)))
    outlook = Outlook(0, "", forecast, waited=0)
    assert from_message(to_message(outlook, pb.Outlook), Outlook) == outlook


def test_a_status_from_a_later_daemon_is_no_error():
    assert from_message(pb.ForecastResponse(status=99), Forecast).status is Status.UNSPECIFIED


def test_asking_imports_none_of_the_model_stack():
    commands = ", ".join(f"swhen.cli.{name}" for name in ("forecast", "advise", "job", "broker"))
    code = f"import sys, {commands}; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "xgboost", "sklearn", "sqlite3", "pydantic"} & set(modules)


def test_a_batch_answers_each_job_on_its_own(client):
    jobs = [JOB, Submission(partition="none"), JOB._replace(partition="large")]
    batch = client.forecasts(jobs)
    assert [each.wait for each in batch] == [client.forecast(job).wait for job in jobs]
    assert [each.status for each in batch] == [Status.OK, Status.CANNOT_RUN, Status.OK]
    assert all(each.snapshot_age > 0 for each in batch)


def test_a_daemon_selects_among_its_own_queues(client):
    selection = client.select_queue([JOB._replace(partition="main,large")], deadline=600)
    odds = [queue.forecast.wait.probability_within(600) for queue in selection.queues]
    assert (len(odds), selection.chosen.site) == (2, "synthetic")
    assert selection.probability == max(odds)


def test_a_daemon_ranks_plans_on_its_own_cluster(client):
    sites = {"here": "synthetic", "there": "elsewhere"}
    plans = [Plan(name, (Placement(JOB, site, 1800, 2),)) for name, site in sites.items()]
    ranking = client.select_plan(plans, Criteria(energy_weight=3))
    assert [(each.name, each.cost, each.core_hours) for each in ranking.feasible] == [
        ("here", 6, 8)
    ]
    assert ranking.dropped[0].reason == "at elsewhere: this daemon answers for synthetic alone"


def test_a_stream_follows_the_queue(slurm):
    with slurm.client() as client, closing(client.watch([JOB], jobs_of="")) as updates:
        assert next(updates).forecasts[0].status is Status.OK
        job_id = slurm.submit("--hold")
        eventually(lambda: job_id in [each.job_id for each in next(updates).jobs.jobs])


def test_two_real_sites_of_which_one_freezes_and_dies(start_of_real_log, tmp_path):
    for name in ("KTH", "UniLu"):
        swhen("import", start_of_real_log(name), "--db", tmp_path / name)
        swhen("train", "--db", tmp_path / name, "--model", "bayes")
    bayes = "training.model = 'bayes'"
    with daemon_on(tmp_path / "KTH", bayes) as kth, daemon_on(tmp_path / "UniLu", bayes) as unilu:
        sites = {"kth": kth.address, "unilu": unilu.address}
        both = Plan("both", (Placement(JOB, "kth", 600), Placement(JOB, "unilu", 600)))
        with Broker(sites, timeout=3) as broker:
            selection, left_out = broker.select_queue(JOB, deadline=600)
            odds = {q.site: q.forecast.wait.probability_within(600) for q in selection.queues}
            assert (selection.chosen.site, left_out) == (max(odds, key=odds.get), {})
            assert odds["kth"] != odds["unilu"]
            assert len(broker.select_plan([both], Criteria()).feasible) == 1

            unilu.process.send_signal(signal.SIGSTOP)
            try:
                selection, left_out = broker.select_queue(JOB, deadline=600)
            finally:
                unilu.process.kill()
                unilu.process.wait()
            assert (selection.chosen.site, list(left_out)) == ("kth", ["unilu"])
            assert "gave no answer in 3 s" in left_out["unilu"]
            (dropped,) = broker.select_plan([both], Criteria()).dropped
            assert dropped.reason.startswith("at unilu: swhend is not reachable")

        command = ["broker", *(f"--site={name}={at}" for name, at in sites.items()), "-n16", "-t60"]
        answer = json.loads(swhen(*command, "--certainty", "50%", "--json").stdout)
        assert (answer["chosen"]["site"], list(answer["left_out"])) == ("kth", ["unilu"])
        assert "left out: swhend is not reachable" in swhen(*command).stdout
        assert "no queue reaches 100%" in refusal(*command, "--within", "0:01", "--certainty", "1")


def test_the_example_submits_where_the_broker_says(slurm):
    script = slurm.folder / "example.sh"
    script.write_text("#!/bin/sh\n#SBATCH -p short -o /dev/null -J picked\nsleep 600\n")
    sites = [f"sandbox={slurm.sandbox.address}", f"gone=unix:{slurm.folder}/gone"]
    result = slurm.run(sys.executable, ROOT / "examples/pick_a_site.py", script, *sites)
    assert "left out gone" in result.stderr
    assert result.stdout.startswith("sandbox/short has the best odds")
    assert slurm.run("squeue", "-h", "-o", "%j %P").stdout == "picked short\n"
