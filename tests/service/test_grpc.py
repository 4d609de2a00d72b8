import json
import subprocess

import grpc
import psutil
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from daemons import daemon_on
from support import BIN, ROOT, eventually, is_alive, refusal, swhen
from swhen.api import forecast_pb2 as pb
from swhen.api.forecast_pb2_grpc import ForecastsStub
from swhen.client import HORIZONS, Client, Status, Submission


@pytest.fixture(scope="module")
def daemon(trained_db):
    with daemon_on(trained_db) as daemon:
        yield daemon


@pytest.fixture
def channel(daemon):
    with grpc.insecure_channel(daemon.address) as channel:
        yield channel


def test_any_client_gets_the_curve_and_the_points_that_it_names(channel):
    submission = pb.Submission(partition="large", nodes=4)
    answer = ForecastsStub(channel).Forecast(
        pb.ForecastRequest(submission=submission, within_seconds=[120], certainties=[0.3, 1])
    )
    assert (answer.status, answer.request.cpus, answer.request.time_limit) == (
        pb.OK,
        4,
        3600,
    )
    assert tuple(odds.seconds for odds in answer.wait) == HORIZONS
    assert answer.within[0].probability == pytest.approx(answer.wait[1].probability)
    assert [bound.certainty for bound in answer.bounds] == [0.3, 1]
    assert answer.bounds[0].seconds > 0


def test_the_daemon_and_the_store_give_the_same_answer(daemon, trained_db):
    question = ["forecast", "--json", "-p", "gpu,large", "-N2", "-t", "3:00:00", "--user", "user03"]
    asked, read = (
        json.loads(swhen(*question, *way).stdout) | {"snapshot_age": None}
        for way in (["--address", daemon.address], ["--db", trained_db])
    )
    assert asked == read


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"certainties": [90]}, "a certainty must be above 0 and at most 1, not 90.0"),
        ({"within_seconds": [float("nan")]}, "a wait must be zero or more seconds, not nan"),
        ({"within_seconds": [1] * 1001}, "may each have at most 1,000 values"),
        ({"submission": {"nodes": 0}}, "nodes must be at least 1, not 0"),
        ({"submission": {"name": "x" * 1025}}, "name may have 1,024 characters, not 1,025"),
    ],
)
def test_a_malformed_request_is_an_invalid_argument(channel, fields, message):
    with pytest.raises(grpc.RpcError) as error:
        ForecastsStub(channel).Forecast(pb.ForecastRequest(**fields))
    assert error.value.code() is grpc.StatusCode.INVALID_ARGUMENT
    assert message in error.value.details()


def test_health_and_reflection(channel):
    request = HealthCheckRequest(service="swhen.v1.Forecasts")
    eventually(lambda: HealthStub(channel).Check(request).status == HealthCheckResponse.SERVING)
    database = ProtoReflectionDescriptorDatabase(channel)
    assert "swhen.v1.Forecasts" in database.get_services()
    assert database.FindFileContainingSymbol("swhen.v1.Forecasts").package == "swhen.v1"


def test_a_second_daemon_takes_neither_the_store_nor_the_socket(daemon, trained_db, tmp_path):
    settings = daemon.folder / "swhen.toml"
    assert "another swhend is using" in refusal("--config", settings, program="swhend")
    other = tmp_path / "swhen.toml"
    other.write_text(settings.read_text().replace(f"{daemon.folder}/history.db", str(trained_db)))
    assert "another process is listening" in refusal("--config", other, program="swhend")
    with Client(daemon.address) as client:
        assert client.forecast(Submission()).status is Status.OK


def test_no_request_fails_while_it_retrains(trained_db):
    with daemon_on(trained_db, "training.every_hours = 0.001") as daemon:

        def has_retrained():
            assert client.forecast(Submission()).status is Status.OK
            return "serving the newly trained models" in daemon.log

        with Client(daemon.address) as client:
            eventually(has_retrained, timeout=200)


def test_it_trains_its_first_model_unasked_and_its_workers_die_with_it(tmp_path):
    swhen("synthesize", "--db", tmp_path / "db", "--days", 5)
    with daemon_on(tmp_path / "db", "training.model = 'bayes'") as daemon:
        workers = eventually(psutil.Process(daemon.process.pid).children)
        with Client(daemon.address) as client:
            eventually(lambda: client.forecast(Submission()).status is Status.OK)
        daemon.process.kill()
        eventually(lambda: not any(is_alive(worker) for worker in workers))


def test_the_committed_code_is_what_the_proto_files_generate(tmp_path):
    environment = {"PATH": f"{BIN}:/usr/bin:/bin"}
    subprocess.run([ROOT / "scripts/generate-api", tmp_path], env=environment, check=True)
    generated = list(tmp_path.glob("swhen/api/*"))
    assert generated
    for path in generated:
        assert path.read_text() == (ROOT / "daemon/swhen/api" / path.name).read_text()
