"""Running `swhen web` as a user, and asking it."""

import http.client
import json
import re
import socket
import subprocess
from contextlib import closing, contextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

from support import BIN, as_user


class Answer(NamedTuple):
    status: int
    text: str
    headers: http.client.HTTPMessage

    @property
    def json(self):
        return json.loads(self.text)


class Server:
    def __init__(self, process):
        self.process, said = process, process.stdout.readline()
        found = re.fullmatch(r"open ((\S+)/\?token=(\S+))\n|serving on (.+), to you alone\n", said)
        assert found, said
        self.link, self.origin, self.token, self.path = found.groups()

    def ask(self, path, body=None, headers=None):
        """With the token, unless `headers` are given. A `body` makes it a POST."""
        if headers is None:
            headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        host = urlsplit(self.origin).netloc if self.origin else "localhost"
        with closing(http.client.HTTPConnection(host)) as connection:
            if self.path:
                connection.sock = socket.socket(socket.AF_UNIX)
                connection.sock.connect(self.path)
            sent = body if isinstance(body, bytes | None) else json.dumps(body)
            connection.request("GET" if body is None else "POST", path, sent, headers)
            response = connection.getresponse()
            return Answer(response.status, response.read().decode(), response.headers)


@contextmanager
def web_server(*options, user=None, env=None):
    command = [*as_user(user), BIN / "swhen", "web", *map(str, options)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=env, **pipes) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()
        assert "Traceback" not in (log := process.stderr.read()), log
