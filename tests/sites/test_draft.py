"""`swhen site LOG`."""

import tomllib

from support import refusal, swhen
from swhen.sites.site_file import SiteFile

HEADER = "JobID|Submit|Start|End|State|Partition|AllocTRES|ReqTRES|NodeList|Constraints"


def drafted(tmp_path, *lines):
    (log := tmp_path / "jobs.txt").write_text("\n".join([*lines, ""]))
    return SiteFile(**tomllib.loads(swhen("site", log).stdout))


def test_nodes_have_the_most_that_was_in_use_on_any_like_them(tmp_path):
    jobs = [
        (0, 100, "cpu", "cpu=6,mem=10G", "c01", "ib"),
        (50, 150, "cpu", "cpu=10,mem=2G", "c01", ""),
        (150, 200, "cpu", "cpu=12,mem=1G", "c01", ""),
        # 2 of these 12 CPUs may be all that it had of c01.
        (150, 900, "cpu", "cpu=12,mem=40G", "c[01-02]", "a*1"),
        (0, 10, "debug", "cpu=1", "c02", ""),
        (0, 100, "gpu", "cpu=2,gres/gpu:a100=3", "g1", ""),
        (0, 100, "gpu", "cpu=2,gres/gpu:a100=1", "g1", ""),
        (0, 100, "gpu", "cpu=2,gres/gpu:a100=1", "g2", ""),
        (0, 100, "gpu", "cpu=3,gres/gpu:l4=1", "g3", ""),
    ]
    rows = (
        f"{n}|1700000000|{1700000000 + start}|{1700000000 + end}|COMPLETED|{p}|{t}|{t}|{on}|{needs}"
        for n, (start, end, p, t, on, needs) in enumerate(jobs, 1)
    )
    site = drafted(tmp_path, HEADER, *rows)
    found = {name: (n.cpus, n.gres, n.features, n.partitions) for name, n in site.named_nodes()}
    assert found == {
        **dict.fromkeys(["c01", "c02"], (16, {}, ["ib"], ["cpu", "debug"])),
        **dict.fromkeys(["g1", "g2"], (4, {"gpu:a100": 4}, [], ["gpu"])),
        "g3": (3, {"gpu:l4": 1}, [], ["gpu"]),
    }
    assert site.nodes[0].memory == 20 * 1024
    assert site.partitions == {"cpu": {"Default": "YES"}, "debug": {}, "gpu": {}}


def test_without_node_lists_only_a_header_will_do(tmp_path):
    record = "1 1 0 9 4 -1 -1 4 9 -1 1 1 1 1 1 -1 -1 -1"
    site = drafted(tmp_path, "; MaxProcs: 48", "; MaxNodes: 3", record)
    assert [(group.count, group.cpus) for group in site.nodes] == [(3, 16)]
    (tmp_path / "jobs.txt").write_text(f"{record}\n")
    assert "the log has no node lists" in refusal("site", tmp_path / "jobs.txt")
