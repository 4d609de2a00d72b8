"""What sacctmgr says each user may do."""

from collections.abc import Iterator

from swhen.jobs.associations import AccountingLimits, Association, JobLimits
from swhen.jobs.units import count_gpus, parse_count, parse_duration, parse_tres
from swhen.slurm.command import SlurmError, run
from swhen.slurm.scontrol import read_config


def read_limits(timeout: float) -> AccountingLimits:
    config = read_config(timeout)
    cluster, enforced = f"cluster={config['ClusterName']}", config["AccountingStorageEnforce"]

    def rows(kind: str, columns: str, *conditions: str) -> Iterator[list[str]]:
        command = ["sacctmgr", "-nP", "list", kind, *conditions, f"format={columns}"]
        return (line.split("|") for line in run(command, timeout).splitlines())

    columns = "User,Account,Partition,DefaultQOS,QOS,MaxWall,MaxTRES"
    try:
        return AccountingLimits(
            default_accounts={row[0]: row[-1] for row in rows("user", "User,DefaultAccount")},
            associations={
                (user, account, partition): Association(_default(default, qos), _limits(*limits))
                for user, account, partition, default, qos, *limits in rows(
                    "assoc", columns, cluster
                )
                if user
            },
            qos={name: _limits(*limits) for name, *limits in rows("qos", "Name,MaxWall,MaxTRES")},
            needs_association="associations" in enforced,
            enforces_limits="limits" in enforced,
        )
    except (ValueError, TypeError) as error:
        raise SlurmError(f"sacctmgr's output is not as expected: {error}") from error


def _default(default: str, allowed: str) -> str:
    """Without a default, Slurm takes the only QOS allowed, or else `normal`."""
    return default or (allowed if allowed and "," not in allowed else "normal")


def _limits(wall: str, tres: str) -> JobLimits:
    nodes, cpus = (parse_count(parse_tres(tres).get(name, "0")) for name in ("node", "cpu"))
    gpus = count_gpus(f"gres/gpu={parse_tres(tres).get('gres/gpu', 0)}")[0]
    return JobLimits(parse_duration(wall), nodes or None, cpus or None, gpus or None)
