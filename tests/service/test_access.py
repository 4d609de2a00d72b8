"""Who may ask what, by which way in."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing

import grpc
import psutil
import pytest
import trustme

from daemons import daemon_on
from support import ADA, BOB, as_user, eventually, free_address, needs_root
from swhen.api import forecast_pb2 as pb
from swhen.api import munge
from swhen.api.forecast_pb2_grpc import ForecastsStub
from swhen.client import Client, NoDaemonError, RefusedError, Submission, Tls


def refused(call, *arguments):
    with pytest.raises(RefusedError) as error:
        call(*arguments)
    return error.value.code, str(error.value)


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    folder, ours = tmp_path_factory.mktemp("tls"), trustme.CA()
    ours.cert_pem.write_to_path(folder / "ca")

    def issue(name, by=ours):
        issued = by.issue_cert("127.0.0.1", common_name=name)
        issued.cert_chain_pems[0].write_to_path(folder / name)
        issued.private_key_pem.write_to_path(folder / f"{name}.key")
        return Tls(folder / "ca", folder / name, folder / f"{name}.key")

    return issue


@pytest.fixture(scope="module")
def site(trained_db, authority):
    address, (ca, certificate, key) = free_address(), authority("swhend")
    settings = f"""[api.brokers]
        listen = '{address}'
        certificate = '{certificate}'
        key = '{key}'
        client_ca = '{ca}'
        users = {{ portal = ['user01', 'user02'], grid = ['*'] }}"""
    with daemon_on(trained_db, settings) as daemon:
        daemon.tls_address = address
        yield daemon


def test_a_broker_asks_only_for_the_users_mapped_to_its_certificate(site, authority):
    with Client(site.tls_address, tls=authority("portal")) as portal:
        assert portal.forecast(Submission()).request.user == "user01"
        assert portal.forecast(Submission("user02")).request.user == "user02"
        assert refused(portal.forecast, Submission("user03")) == (
            "PERMISSION_DENIED",
            "broker portal may not ask for the user 'user03'",
        )
        assert refused(portal.pending_jobs, "user03")[0] == "PERMISSION_DENIED"
    with Client(site.tls_address, tls=authority("grid")) as grid:
        assert grid.forecast(Submission("user03")).request.user == "user03"
        assert refused(grid.retrain)[0] == "PERMISSION_DENIED"


def test_a_certificate_must_be_ours_and_mapped(site, authority):
    with Client(site.tls_address, tls=authority("stranger")) as client:
        assert "mapped to no user" in refused(client.forecast, Submission())[1]
    forged = authority("portal", by=trustme.CA())
    with Client(site.tls_address, tls=forged) as client, pytest.raises(NoDaemonError):
        client.forecast(Submission())


def test_it_listens_on_no_port_but_those_configured(site):
    connections = psutil.Process(site.process.pid).net_connections()
    ports = [each.laddr.port for each in connections if each.status == psutil.CONN_LISTEN]
    assert ports == [int(site.tls_address.rpartition(":")[2])]


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="needs grpcurl")
def test_grpcurl_works_by_reflection(site, authority):
    ca, certificate, key = authority("portal")
    question = ["-d", '{"submission": {"partition": "large", "nodes": 4}}']
    for way in (
        ["-plaintext", f"unix://{site.folder}/sock"],
        ["-cacert", ca, "-cert", certificate, "-key", key, site.tls_address],
    ):
        command = ["grpcurl", *question, *way, "swhen.v1.Forecasts/Forecast"]
        answer = json.loads(subprocess.check_output(command, env={"PATH": os.environ["PATH"]}))
        assert (answer["status"], len(answer["wait"])) == ("OK", 15)


def test_sizes_and_streams_are_limited(site):
    with Client(site.address) as client, ExitStack() as streams:
        assert refused(client.forecasts, [Submission()] * 101) == (
            "INVALID_ARGUMENT",
            "a call may ask for 100 forecasts, not 101",
        )
        assert refused(client.forecast, Submission(name="x" * 2**20))[0] == "RESOURCE_EXHAUSTED"
        for _ in range(4):
            next(streams.enter_context(closing(client.watch([Submission()]))))
        assert refused(next, client.watch())[0] == "RESOURCE_EXHAUSTED"


def test_the_rate_is_limited(trained_db):
    with (
        daemon_on(trained_db, "api.forecasts_a_second = 0.1") as daemon,
        Client(daemon.address) as client,
    ):
        assert len(client.forecasts([Submission()] * 50)) == 50
        code, reason = refused(client.forecast, Submission())
    assert code == "RESOURCE_EXHAUSTED"
    assert reason.endswith("is over the limit of 0.1 forecasts a second")


@needs_root
class TestBesideSlurm:
    @pytest.fixture(scope="class")
    @classmethod
    def tcp(cls, _one_slurm_for_all):
        slurm, address = _one_slurm_for_all, free_address()
        users = {"listen": address, "munge_socket": slurm.env["SWHEN_MUNGE_SOCKET"]}
        slurm.restart_daemon(**{"api.users": users, "api": {"operators": [BOB]}})
        yield address
        slurm.restart_daemon()

    @pytest.fixture(params=["socket", "munge"])
    def way(self, request, tcp):
        return {"SWHEN_ADDRESS": tcp} if request.param == "munge" else {}

    def test_a_user_asks_only_as_themselves(self, slurm, way):
        answer = slurm.swhen("forecast", "--json", user=ADA, env=way).stdout
        assert json.loads(answer)["request"]["user"] == ADA
        for command in ("forecast", "advise", "jobs"):
            result = slurm.swhen(command, "--user", BOB, user=ADA, env=way, check=False)
            assert result.stderr == f"swhen: {ADA} may not ask for the user '{BOB}'\n"
            slurm.swhen(command, "--user", ADA, user=BOB, env=way)

    def test_only_an_operator_has_it_retrain(self, slurm, tcp):
        result = slurm.swhen("train", "--daemon", user=ADA, check=False)
        assert "only root and operators" in result.stderr
        done = slurm.log("swhend").count("trained the")
        slurm.swhen("train", "--daemon", user=BOB)
        eventually(lambda: slurm.log("swhend").count("trained the") > done, timeout=200)

    def test_under_private_data_another_s_job_does_not_exist(self, slurm, tcp):
        theirs = slurm.submit("-N4", "-n16", "-J", "secret", user=BOB)
        slurm.submit(user=BOB)
        mine, after = slurm.submit(user=ADA), slurm.submit(f"-dafterok:{theirs}", user=ADA)

        def said(job_id):
            result = slurm.swhen("job", job_id, user=ADA, check=False)
            return (result.stdout + result.stderr).replace(str(job_id), "N")

        eventually(lambda: "secret" in said(theirs))
        eventually(lambda: "it is number 2" in said(mine) and "likely to finish" in said(after))
        with slurm.configured("PrivateData=jobs"):
            eventually(lambda: "secret" not in said(theirs))
            assert said(theirs) == said(999_999)
            assert "it is number 2" not in said(mine)
            assert "likely to finish" not in said(after)
            assert "secret" in slurm.swhen("job", theirs).stdout

    def test_tcp_takes_only_a_fresh_credential_made_for_swhen(self, slurm, tcp):
        socket = slurm.env["SWHEN_MUNGE_SOCKET"]
        good = munge.encode(socket)
        for_slurm = slurm.run("munge", "--no-input", "--socket", socket).stdout.strip()
        with grpc.insecure_channel(tcp) as channel:

            def code(*credentials):
                metadata = [(munge.METADATA_KEY, each) for each in credentials]
                return (
                    ForecastsStub(channel)
                    .Forecast.future(pb.ForecastRequest(), 30, metadata)
                    .code()
                )

            assert code(good) is grpc.StatusCode.OK
            refusals = {code(), code(good), code(for_slurm), code("MUNGE:nonsense:")}
        assert refusals == {grpc.StatusCode.UNAUTHENTICATED}

    def test_only_slurmctld_s_user_reaches_the_plugin_s_socket(self, slurm, tcp):
        def can_connect(user, path):
            connect = f"import socket as s; s.socket(s.AF_UNIX, s.SOCK_SEQPACKET).connect('{path}')"
            result = slurm.run(*as_user(user), sys.executable, "-c", connect, check=False)
            assert not result.returncode or "PermissionError" in result.stderr
            return not result.returncode

        slurm.restart_daemon(plugin={"user": BOB})
        path = slurm.sandbox.plugin_socket
        assert (can_connect(BOB, path), can_connect(ADA, path)) == (True, False)
