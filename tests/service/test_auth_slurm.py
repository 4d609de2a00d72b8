"""A login node's users at a site that has auth/slurm and no MUNGE."""

import json
import os
import secrets
import subprocess
import tempfile
from pathlib import Path

import grpc
import pytest

from daemons import daemon_on
from support import ADA, BIN, BOB, as_user, eventually, free_address, needs_root
from swhen.api import forecast_pb2 as pb
from swhen.api import sack
from swhen.api.forecast_pb2_grpc import ForecastsStub
from swhen.sandbox.cluster import find_program
from swhen.sandbox.confinement import confine
from swhen.slurm.installation import installed_prefix, own_plugin_folder

pytestmark = needs_root
CONF = """ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={port}
SlurmctldPidFile={folder}/pid
StateSaveLocation={folder}
AuthType=auth/slurm
CredType=cred/slurm
MailProg=/bin/true
"""


@pytest.fixture(scope="module")
def sockets(needs_real_slurm):
    """Those of two real slurmctlds with different keys: our cluster's, and another's."""
    if not (own_plugin_folder(installed_prefix()) / "auth_slurm.so").exists():
        pytest.skip("needs Slurm 23.11 or later")
    with tempfile.TemporaryDirectory(prefix="swhen-test-") as name:
        Path(name).chmod(0o755)
        environment = os.environ | {"LD_PRELOAD": str(confine(Path(name)))}
        folders = [Path(name, each) for each in ("ours", "theirs")]
        controllers = [start_controller(folder, environment) for folder in folders]
        paths = [folder / "run/slurmctld/sack.socket" for folder in folders]
        try:
            eventually(lambda: all(path.exists() for path in paths))
            yield list(map(str, paths))
        finally:
            for each in controllers:
                each.terminate()
                each.wait(30)


def start_controller(folder, environment):
    """Its socket is always under /run, so it gets a /run of its own."""
    (folder / "run").mkdir(parents=True)
    (folder / "slurm.key").touch(0o600)
    (folder / "slurm.key").write_bytes(secrets.token_bytes(128))
    conf = folder / "slurm.conf"
    conf.write_text(CONF.format(port=free_address().rpartition(":")[2], folder=folder))
    script = f"mount --bind {folder}/run /run && exec {find_program('slurmctld')} -D"
    return subprocess.Popen(
        ["unshare", "--mount", "sh", "-c", script], env=environment | {"SLURM_CONF": str(conf)}
    )


@pytest.fixture(scope="module")
def daemon(trained_db, sockets):
    address = free_address()
    users = f"listen = '{address}', sack_socket = '{sockets[0]}', munge_socket = '{sockets[0]}.no'"
    with daemon_on(trained_db, f"api.users = {{ {users} }}") as daemon:
        daemon.tcp = address
        yield daemon


def forecast(daemon, socket, *options):
    variables = {
        "SWHEN_ADDRESS": daemon.tcp,
        "SWHEN_MUNGE_SOCKET": str(daemon.folder / "no-munge"),
        "SLURM_SACK_SOCKET": socket,
    }
    command = [*as_user(ADA), BIN / "swhen", "forecast", "--json", *options]
    return subprocess.run(
        command, env=os.environ | variables, cwd="/", capture_output=True, text=True
    )


def test_a_user_asks_only_as_themselves(daemon, sockets):
    assert json.loads(forecast(daemon, sockets[0]).stdout)["request"]["user"] == ADA
    said = forecast(daemon, sockets[0], "--user", BOB).stderr
    assert said == f"swhen: {ADA} may not ask for the user '{BOB}'\n"


def test_another_cluster_s_token_is_refused(daemon, sockets):
    assert forecast(daemon, sockets[1]).stderr == "swhen: auth/slurm refused the token\n"


def test_a_node_with_neither_kind_is_told_of_both(daemon):
    said = forecast(daemon, str(daemon.folder / "no-sack")).stderr
    assert "MUNGE cannot vouch for you" in said
    assert f"auth/slurm does not answer at {daemon.folder}/no-sack" in said


def test_a_token_must_be_fresh_and_made_for_swhen(daemon, sockets, monkeypatch):
    good, beside_a_bad_one = sack.create(sockets[0]), sack.create(sockets[0])
    monkeypatch.setattr(sack, "_PREFIX", b"other")
    for_another_use = sack.create(sockets[0])
    with grpc.insecure_channel(daemon.tcp) as channel:

        def code(token, *more):
            metadata = [(sack.METADATA_KEY, token), *more]
            return ForecastsStub(channel).Forecast.future(pb.ForecastRequest(), 30, metadata).code()

        assert code(good) is grpc.StatusCode.OK
        assert code(beside_a_bad_one, ("munge-credential", "MUNGE:a:")) is grpc.StatusCode.OK
        refusals = {code(good), code(for_another_use), code("a.b.c"), code("nonsense")}
    assert refusals == {grpc.StatusCode.UNAUTHENTICATED}
