"""What an administrator does with a running daemon. No cluster is needed for it."""

import json
import os
import shutil
import socket
import sqlite3
import ssl
import urllib.request
from contextlib import closing

import grpc
import pytest
import trustme
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub
from prometheus_client.parser import text_string_to_metric_families

from daemons import daemon_on
from support import eventually, exported, free_address, job, refusal, swhen
from swhen.client import Client, Status, Submission
from swhen.history.store import open_store


def scrape(url, context=None):
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    )
    with opener.open(url, timeout=30) as reply:
        families = text_string_to_metric_families(reply.read().decode())
        return {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}


@pytest.fixture(scope="module")
def daemon(trained_db):
    with daemon_on(trained_db) as daemon:
        yield daemon


def test_status_in_words_and_as_json(daemon):
    eventually(lambda: daemon.status().history_jobs)
    jobs = len(exported(daemon.db))
    text = swhen("status", "--address", daemon.address).stdout
    assert "gives odds; up " in text
    assert f"history   {jobs:,} jobs in " in text
    status = json.loads(swhen("status", "--json", "--address", daemon.address).stdout)
    assert (status["history_jobs"], status["model"], status["problems"]) == (jobs, "boosted", [])


def test_a_reload_opens_and_closes_a_port(daemon):
    address = free_address()
    assert daemon.reload(f"metrics.listen = '{address}'") == "reloaded the settings"
    with Client(daemon.address) as client:
        for _ in range(3):
            client.forecast(Submission())
    eventually(lambda: daemon.status().history_jobs)
    metrics = scrape(f"http://{address}/metrics")
    assert metrics["swhen_call_seconds_count", "Forecast"] == 3
    assert metrics["swhen_gives_odds",] == 1
    assert metrics["swhen_history_jobs",] == daemon.status().history_jobs
    daemon.reload()
    with pytest.raises(OSError, match="refused"):
        scrape(f"http://{address}/metrics")


def test_metrics_under_tls_go_only_to_a_known_certificate(daemon, tmp_path):
    authority, address, pem = trustme.CA(), free_address(), tmp_path / "own.pem"
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    files = f"certificate = '{pem}'", f"key = '{pem}'", f"client_ca = '{tmp_path}/ca.pem'"
    daemon.reload("[metrics]", f"listen = '{address}'", *files)
    context = ssl.create_default_context(cafile=tmp_path / "ca.pem")
    with pytest.raises(OSError, match=r"certificate required|reset|EOF|closed|Broken pipe"):
        scrape(f"https://{address}/metrics", context)
    authority.issue_cert("prometheus.example.org").configure_cert(context)
    assert ("swhen_gives_odds",) in scrape(f"https://{address}/metrics", context)
    daemon.reload()


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("slurm.pol_seconds = 5", "there is no setting slurm.pol_seconds"),
        ("training.model = 'bayes'", "training.model can change only with a restart"),
        ("metrics.listen = '{taken}'", "cannot listen on {taken}: it is taken"),
        ("api.users.listen = '{taken}'", "cannot listen on {taken}: it is taken"),
        ("api.socket = '{folder}/log'", "log is in the way"),
    ],
)
def test_bad_settings_leave_the_old_ones_in_force(daemon, setting, cause):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as other:
        names = {"taken": "{}:{}".format(*other.getsockname()), "folder": daemon.folder}
        assert cause.format(**names) in daemon.reload(setting.format(**names))
    result = swhen("status", "--address", daemon.address, check=False)
    assert result.returncode == 1
    assert "gives odds" in result.stdout
    assert "PROBLEM   settings: keeping the old ones: " in result.stdout
    daemon.reload()
    assert daemon.problems() == {}


def test_a_reload_never_closes_what_stays(daemon):
    metrics, users, path = free_address(), free_address(), daemon.folder / "sock"
    ports = f"api.users.listen = '{users}'", f"metrics.listen = '{metrics}'"
    os.link(path, first := daemon.folder / "first-sock")
    for _ in range(2):
        assert daemon.reload(*ports) == "reloaded the settings"
    with grpc.insecure_channel(daemon.address) as channel:
        health = HealthStub(channel).Watch(HealthCheckRequest(), timeout=120)
        next(health)
        # This fails only once the new gRPC servers have started.
        missing = (f"metrics.{name} = '/no/such'" for name in ("certificate", "key", "client_ca"))
        assert "cannot serve metrics" in daemon.reload(*ports, *missing)
        assert "it is taken" in daemon.reload(ports[0], f"metrics.listen = '{users}'")
        assert health.is_active()
    assert scrape(f"http://{metrics}/metrics")["swhen_problem", "settings"] == 1
    with grpc.insecure_channel(users) as channel:
        HealthStub(channel).Check(HealthCheckRequest(), timeout=30)
    assert path.samefile(first)
    daemon.reload()


def test_bad_settings_at_the_start_have_a_status_of_their_own(tmp_path):
    (tmp_path / "bad.toml").write_text("db = 5")
    result = swhen("--config", tmp_path / "bad.toml", program="swhend", check=False)
    assert result.returncode == 78


def test_a_second_daemon_leaves_the_first_alone(daemon):
    assert "another swhend is using" in refusal("--config", daemon.config, program="swhend")
    daemon.wait_until_well()


def test_systemd_hears_of_each_stage(trained_db, tmp_path):
    stages = []

    def hear(stage):
        while not (message := systemd.recv(4096).decode()).startswith(stage):
            stages.append(message.partition("=")[0])
        return message

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(60)
        with daemon_on(trained_db, env={"NOTIFY_SOCKET": str(tmp_path / "notify")}) as daemon:
            assert (hear("READY"), stages) == ("READY=1", [])
            assert hear("WATCHDOG") == "WATCHDOG=1\nSTATUS=giving odds"
            daemon.reload()
            hear("RELOADING=1\nMONOTONIC_USEC=")
            hear("READY")
            assert set(stages) <= {"WATCHDOG"}

            (daemon.folder / "in-the-way").touch()
            (daemon.folder / "in-the-way").replace(daemon.folder / "sock")
            assert hear("STATUS") == f"STATUS=sockets: no answer comes from {daemon.folder}/sock"
            assert systemd.recv(4096).startswith(b"STATUS"), "the watchdog is no longer fed"
            (daemon.folder / "sock").unlink()
            hear("WATCHDOG")
            assert daemon.status().gives_odds
            daemon.process.terminate()
            hear("STOPPING")
            assert daemon.process.wait(30) == 0


def test_with_no_odds_status_doctor_and_the_metrics_say_so(tmp_path):
    with open_store(tmp_path / "db", create=True) as store:
        store.jobs.add([job(1, 10**9, 10**9, 10**9 + 60)])
    with daemon_on(tmp_path / "db", f"metrics.listen = '{(address := free_address())}'") as daemon:
        status = swhen("status", "--address", daemon.address, check=False)
        doctor = swhen("doctor", "--config", daemon.config, check=False, env={"SWHEN_ADDRESS": ""})
        metrics = scrape(f"http://{address}/metrics")
    assert (status.returncode, doctor.returncode) == (1, 1)
    assert "PROBLEM   odds: no boosted model has been trained yet" in status.stdout
    assert "FAILED   odds         there are none: no boosted model" in doctor.stdout
    assert (metrics["swhen_gives_odds",], metrics["swhen_problem", "odds"]) == (0, 1)


def corrupt(db, name):
    with closing(sqlite3.connect(db)) as connection, connection:
        (data,) = connection.execute("SELECT data FROM models WHERE name = ?", [name]).fetchone()
        damaged = data[:500] + bytes(200) + data[700:]
        connection.execute("UPDATE models SET data = ? WHERE name = ?", [damaged, name])


def test_corrupt_models_are_trained_again_unaided(trained_db, tmp_path):
    db = shutil.copy(trained_db, tmp_path)
    swhen("train", "--db", db, "--model", "bayes")
    corrupt(db, "bayes")
    with daemon_on(db, "training.model = 'bayes'") as daemon, Client(daemon.address) as client:
        daemon.wait_until_well()
        assert "model: the bayes model needs training again: it is damaged" in daemon.log

        with open_store(daemon.db) as store:
            store.models.save("bayes", 1, b"rubbish")
            store.models.save("run_time", 1, b"rubbish")
        eventually(lambda: "model" in daemon.problems())
        answer = client.forecast(Submission())
        assert (answer.status, bool(answer.run_time)) == (Status.OK, True), "the old ones serve"
        daemon.wait_until_well()
