"""The store's tables, and the steps that bring a store of any earlier version up to date."""

from collections.abc import Callable

from sqlite_utils import Database

APPLICATION_ID = int.from_bytes(b"swhn")


def _create_tables(db: Database) -> None:
    key = {"submit": int, "base_id": int, "task": int}
    db.table("jobs").create(
        key
        | dict.fromkeys(["job_id", "eligible", "start", "end", "priority", "progress"], int)
        | dict.fromkeys(["time_limit", "cpus", "nodes", "gpus", "memory_mb"], int)
        | dict.fromkeys(["allocated_cpus", "allocated_nodes"], int)
        | dict.fromkeys(["state", "user", "partition", "account", "qos", "name"], str)
        | dict.fromkeys(["work_dir", "gpu_type", "allocated_gpu_type"], str),
        pk=tuple(key),
        not_null=[*key, "job_id", "state", "progress"],
    )
    db.execute("CREATE INDEX array_tasks ON jobs (submit, job_id) WHERE task >= 0")
    db.execute("CREATE INDEX open_jobs ON jobs (submit) WHERE progress < 2")
    db.table("layouts").create({"id": int, "names": str}, pk="id")
    db.table("layouts").create_index(["names"], unique=True)
    db.table("snapshots").create(
        key | {"taken": int, "layout": int, "features": bytes},
        pk=tuple(key),
        foreign_keys=[("layout", "layouts", "id")],
    )
    db.table("forecasts").create(
        key | {"made": int, "odds": bytes, "slurm_start": int}, pk=tuple(key)
    )
    db.table("reservations").create(
        {"name": str, "start": int, "end": int, "nodes": int, "is_maintenance": int, "seen": int},
        pk=("name", "start"),
    )
    db.table("sizes").create(
        {"job_id": int, "submit": int, "position": int, "user": str, "since": int, "nodes": int}
        | {"efficiency": float, "seconds": float, "reason": str},
        pk=("job_id", "submit", "position"),
    )
    db.table("models").create({"name": str, "trained": int, "data": bytes}, pk="name")
    db.table("facts").create({"name": str, "value": str}, pk="name")


def _add_whole_requests(db: Database) -> None:
    db.table("jobs").add_column("allocated_node_list", str, not_null_default="")
    db.table("jobs").add_column("submission", str, not_null_default="")


def _add_companions(db: Database) -> None:
    db.table("jobs").add_column("companion_of", int)
    db.execute("CREATE INDEX companions ON jobs (submit) WHERE companion_of IS NOT NULL")
    db.table("sizes").add_column("until", int)


MIGRATIONS: tuple[Callable[[Database], None], ...] = (
    _create_tables,
    _add_whole_requests,
    _add_companions,
)
"""Step n takes a store from version n to n + 1. A released step never changes."""

VERSION = len(MIGRATIONS)
