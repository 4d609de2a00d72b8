"""The daemon's real queue and sockets in this process, fed with made-up records of slurmctld."""

import os
import socket
import time
from contextlib import ExitStack, closing, contextmanager

from projection.queues import site_of
from swhen.history.store import open_store
from swhen.jobs.job import Request
from swhen.jobs.users import user_name
from swhen.service.api.grpc_server import GrpcServer
from swhen.service.api.handlers import RequestHandlers
from swhen.service.config import ApiConfig, PluginConfig, SlurmConfig
from swhen.service.plugin.server import PluginServer
from swhen.service.queue.polled import PolledQueue
from swhen.service.status import StatusTracker
from swhen.service.workers.poller import Poller
from swhen.slurm.queue_record import QueueRecord, jobs_of

ME = user_name(os.geteuid())
SITE = site_of(1)


class Cluster:
    """One node of four CPUs. Each poll is dated a second after the last."""

    def __init__(self, folder, store):
        self.folder, self.store, self.moment = folder, store, int(time.time()) - 100
        self.queue, self._poller = PolledQueue("bayes", stale_after=3600), Poller(SlurmConfig())
        self.handlers = RequestHandlers(self.queue, None, StatusTracker(self.queue), folder, 200)
        self.address = f"unix:{folder}/api"
        self.poll()

    def pending(self, job_id, tasks="", cpus=4, **fields):
        """Submitted just now, with a limit of an hour."""
        request, now = Request(ME, "main", 3600), self.moment
        amounts, array_id = f"cpu={cpus},node=1", job_id if tasks else None
        times = now, None if "dependency" in fields else now, None, None
        record = QueueRecord(
            job_id, array_id, tasks, "PENDING", request, amounts, "", "", *times, 1
        )
        return record._replace(**{"reason": "Priority"} | fields)

    def started(self, record, job_id, task):
        given = {"allocated": record.requested, "node_list": "n1", "start": self.moment}
        return record._replace(job_id=job_id, tasks=str(task), state="RUNNING", **given)

    def poll(self, *records):
        """Returns what is to be stored, once the roll-outs are done."""
        self.moment += 1
        self._poller._cluster.site = SITE
        jobs = [job for record in records for job in jobs_of(record)]
        batch = self.queue.update(self._poller._compare(self.moment, jobs, "made up"), self.store)
        assert self.queue.wait_for_poll(self.moment - 1, timeout=60)
        return batch

    def note(self, *fields, sent=None):
        """As the plugin asks for it, but with patience."""
        sent_ms = int((sent or time.time()) * 1000)
        call = ["swhen1", "kind=test", f"uid={os.geteuid()}", f"sent_ms={sent_ms}", *fields, ""]
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as plugin:
            plugin.settimeout(60)
            plugin.connect(str(self.folder / "plugin"))
            plugin.send("\0".join(call).encode())
            return plugin.recv(1024).decode().split("\0")[1]


@contextmanager
def made_up_cluster(folder):
    with open_store(folder / "db", create=True) as store, ExitStack() as stack:
        cluster = Cluster(folder, store)
        plugin = PluginConfig(socket=folder / "plugin", user=ME)
        stack.enter_context(closing(PluginServer(plugin, cluster.queue, None, None)))
        GrpcServer(ApiConfig(socket=folder / "api"), cluster.handlers, None, stack)
        yield cluster
