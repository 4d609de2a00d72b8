"""The JSON API on a real Slurm, and who may reach a server."""

import json
import os
import re
import shutil
import socket
import stat
import tempfile
from pathlib import Path
from urllib.parse import urlencode

import psutil
import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from support import ADA, BOB, acting_as, eventually, free_address, needs_root, refusal
from web_servers import web_server


@pytest.fixture
def shared_folder():
    """One that every user may enter, unlike pytest's."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o1777)
        yield Path(folder)


@pytest.fixture
def queue(slurm):
    """Ada's job that runs, her job that waits for it, and Bob's."""
    first = slurm.submit("-N4", "--exclusive", "-t600", user=ADA)
    slurm.wait_for(first, "RUNNING")
    others = slurm.submit("-t60", f"-dafterok:{first}", user=ADA), slurm.submit("-t60", user=BOB)
    slurm.wait_for_polls(3)
    return first, *others


@pytest.fixture(scope="module")
def lonely():
    """Its daemon is not there."""
    with web_server() as server:
        yield server


def ids(answer):
    return [job["job_id"] for job in answer["jobs"]]


def closed(schema):
    """The same schema, with no field allowed that it does not name."""
    if not isinstance(schema, dict):
        return list(map(closed, schema)) if isinstance(schema, list) else schema
    inner = {name: closed(each) for name, each in schema.items()}
    return inner | {"additionalProperties": False} if schema.get("type") == "object" else inner


@needs_root
def test_every_answer_is_as_the_document_says_and_as_the_commands_print(slurm, queue):
    running, waiting, _ = queue
    script = "#!/bin/sh\n#SBATCH -N2 -t 30\n"
    with web_server(user=ADA, env=slurm.env) as server:
        validate(document := server.ask("/api/v1/openapi.json").json)
        answers = {}
        for path, methods in document["paths"].items():
            ((method, operation),) = methods.items()
            body = {"script": script, "arguments": ["-t", "45"]} if method == "post" else None
            answer = server.ask(f"/api/v1{path.format(id=waiting)}", body)
            assert answer.status == 200, answer.text
            schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
            Draft202012Validator(closed(schema | document)).validate(answer.json)
            answers[path] = answer.json
        assert ids(server.ask("/api/v1/jobs?with_running=true").json) == [running, waiting]
        assert ids(server.ask("/api/v1/jobs?with_running=true&offset=1").json) == [waiting]
        assert server.ask("/api/v1/jobs/1_7").status == 404

    printed = json.loads(slurm.swhen("jobs", "--json", user=ADA).stdout)
    assert ids(answers["/jobs"]) == ids(printed) == [waiting]
    assert answers["/jobs"]["jobs"][0].keys() == printed["jobs"][0].keys()
    assert answers["/jobs/{id}"]["depends_on"] == [running]
    asked = answers["/forecast"]["request"]
    assert (asked["user"], asked["nodes"], asked["time_limit"]) == (ADA, 2, 45 * 60)


@needs_root
def test_a_socket_serves_only_its_user(slurm, queue, shared_folder):
    _, adas, bobs = queue
    with (
        web_server("--socket", shared_folder / "ada", user=ADA, env=slurm.env) as ada,
        web_server("--socket", shared_folder / "bob", user=BOB, env=slurm.env) as bob,
    ):
        for user, own, job, other in (ADA, ada, adas, bob), (BOB, bob, bobs, ada):
            with acting_as(user):
                assert ids(own.ask("/api/v1/jobs").json) == [job]
                with pytest.raises(PermissionError):
                    other.ask("/api/v1/jobs")
    assert list(shared_folder.iterdir()) == []


@needs_root
def test_with_no_daemon_it_reads_the_cluster_and_leaves_no_thread(slurm, queue, shared_folder):
    (home := shared_folder / "home").mkdir()
    shutil.chown(home, ADA)
    env = slurm.env | {"SWHEN_ADDRESS": "", "XDG_RUNTIME_DIR": str(home), "HOME": str(home)}
    with web_server(user=ADA, env=env) as server:
        assert ids(server.ask("/api/v1/jobs").json) == [queue[1]]
        threads = psutil.Process(server.process.pid).num_threads()
        for page in "/", "/map", "/plan?nodes=2", f"/jobs/{queue[1]}":
            assert "no daemon, this rests on the queue" in server.ask(page).text
        assert "swhend keeps a record" in server.ask("/record").text
        assert server.ask("/api/v1/jobs/1_7").status == 404
        assert psutil.Process(server.process.pid).num_threads() == threads


@pytest.mark.parametrize("path", ["/", "/plan", "/api/v1/jobs", "/api/v1/openapi.json", "/nowhere"])
def test_nothing_is_given_without_the_token(lonely, path):
    cookie = f"swhen-{lonely.origin.rpartition(':')[2]}"
    for headers in {}, {"Authorization": "Bearer é"}, {"Cookie": f"{cookie}=x"}:
        assert lonely.ask(path, headers=headers).status == 403
    assert lonely.ask(f"{path}?token={lonely.token[:-1]}", headers={}).status == 403
    assert lonely.ask(f"{path}?token={lonely.token}", headers={}).status != 403
    assert lonely.ask(path, headers={"Authorization": f"token {lonely.token}"}).status != 403


@pytest.mark.parametrize(
    ("path", "body", "status", "complaint"),
    [
        ("jobs", None, 503, "swhend is not reachable"),
        ("jobs?offset=-1", None, 400, "offset must be a whole number"),
        ("jobs?with_running=1", None, 400, "with_running must be true or false"),
        ("jobs/x", None, 400, "must be like 4711"),
        ("nowhere", None, 404, "not found"),
        ("jobs", {}, 405, "not allowed"),
        ("forecast", b"{", 400, "the body must be an object"),
        ("forecast", {"nodes": 2}, 400, "with only `arguments` and `script`"),
        ("forecast", {"arguments": "-N2"}, 400, "a list of strings"),
        ("forecast", {"script": 1}, 400, "must be a string"),
        ("forecast", {"arguments": ["-t", "soon"]}, 400, "a time must be"),
        ("forecast", {"arguments": ["/dev/zero"]}, 400, "give a script's text"),
        ("advice", {"script": "#!/bin/sh\r\n"}, 400, "the script has DOS line breaks"),
        ("advice", {"script": "#!\ud800"}, 400, "no lone surrogates"),
    ],
)
def test_an_error_is_a_document_with_a_fitting_status(lonely, path, body, status, complaint):
    answer = lonely.ask(f"/api/v1/{path}", body)
    assert answer.status == status
    assert complaint in answer.json["error"]


def test_a_mistake_in_a_pasted_script_is_named_by_its_line(lonely):
    form = urlencode({"script": "\r\n\r\n#!/bin/sh\r\n#SBATCH -t soon\r\n"})
    assert re.search("The script.* line 4", lonely.ask(f"/plan?{form}").text)


def test_a_socket_is_private_whatever_the_umask_and_takes_only_an_abandoned_place(shared_folder):
    path = shared_folder / "web.sock"
    with socket.socket(socket.AF_UNIX) as abandoned:
        abandoned.bind(str(path))
    umask = os.umask(0)
    try:
        with web_server("--socket", path) as server:
            assert stat.S_IMODE(path.stat().st_mode) == 0o600
            assert "Address already in use" in refusal("web", "--socket", path)
            assert eventually(lambda: server.ask("/plan")).status == 200
    finally:
        os.umask(umask)
    path.write_text("notes")
    assert f"cannot listen on {path}" in refusal("web", "--socket", path)
    assert path.read_text() == "notes"


def test_it_listens_only_on_loopback_and_names_a_port_that_is_taken():
    port = int(free_address().rpartition(":")[2])
    with web_server("--port", port) as server:
        connections = psutil.Process(server.process.pid).net_connections()
        assert [each.laddr for each in connections] == [("127.0.0.1", port)]
        assert f"cannot listen on port {port}" in refusal("web", "--port", port)
