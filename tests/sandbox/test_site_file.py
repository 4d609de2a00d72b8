import pytest

from real_slurm import real_slurm
from support import ROOT, eventually, refusal
from swhen.evaluation.synthetic import synthesize
from swhen.jobs.errors import SwhenError
from swhen.sites.site_file import read_site_file

EXAMPLE = ROOT / "examples/gpu-site.toml"


def site_file(folder, nodes="", partition="", top=""):
    path = folder / "site.toml"
    path.write_text(f'{top}\n[[nodes]]\npartitions = ["a"]\n{nodes}\n[partitions.a]\n{partition}\n')
    return path


@pytest.mark.parametrize(
    ("part", "text", "message"),
    [
        ("nodes", "cpus = 4", "there is no setting nodes.0.cpus"),
        ("nodes", "count = 0", "nodes.0.count: it must be greater than or equal to 1, not 0"),
        ("nodes", 'names = "g[1-2]"\ncount = 2', "`names`, or `prefix` and `count`, not both"),
        ("nodes", 'names = "g[1-999999999]"', "it must name at most 100000 nodes"),
        ("nodes", 'memory = "lots"', "memory must be a size such as 500M or 4G"),
        ("nodes", 'gres = { "gpu:a100:2" = 1 }', "a GRES must be NAME or NAME:TYPE"),
        ("nodes", "gres = { shard = 4 }", "a node with shard must have a GPU"),
        ("nodes", 'options = { NodeAddr = "x" }', "a node's NodeAddr cannot be set"),
        ("nodes", '[[nodes]]\npartitions = ["b"]', r"there is no \[partitions.b\]"),
        ("nodes", 'count = 11\n[[nodes]]\nprefix = "n1"\npartitions = []', "would be named n11"),
        ("partition", 'MaxTime = "soon"', "partitions.a: a time must be MIN"),
        ("partition", "MaxTime = 02:00:00", 'or a string such as "2:00:00"'),
        ("partition", "Default = true\n[partitions.b]\nDefault = true", "not a and b"),
        ("top", 'slurm = ["a\\nb"]', "slurm.0: it must be one line"),
        ("top", "nodes", "is not valid TOML"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, part, text, message):
    with pytest.raises(SwhenError, match=message):
        read_site_file(site_file(tmp_path, **{part: text}))


def test_a_site_and_a_number_of_nodes_exclude_each_other():
    assert "--site or --nodes, not both" in refusal("sandbox", "--site", EXAMPLE, "--nodes", "8")


def test_the_manuals_example_is_valid(tmp_path):
    text = (ROOT / "docs/sandbox.md").read_text().split("```toml")[1].split("```")[0]
    (tmp_path / "site.toml").write_text(text)
    assert [name for name, _ in read_site_file(tmp_path / "site.toml").named_nodes()] == [
        "gpu1",
        "gpu2",
    ]


def test_a_synthetic_history_leaves_out_partitions_without_nodes(tmp_path):
    path = site_file(tmp_path, "gres = { gpu = 3 }", "[partitions.empty]")
    jobs = synthesize(read_site_file(path).to_site("s"), 7, seed=1, end=1_700_000_000)
    assert {job.request.partition for job in jobs} == {"a"}
    assert {job.request.gpus for job in jobs} == {1, 2, 3}


def test_slurm_runs_jobs_on_the_examples_hardware():
    site = read_site_file(EXAMPLE).model_copy(update={"boot_seconds": 0})
    places = {
        "-p gpu --gres gpu:l40s:2": "gpu3",
        "-p gpu --gres shard:3": "gpu3",
        "-p gpu --gres gpu:6": "gpu1",
        "--gres lscratch:500 -L matlab -C genoa": "cpu1",
    }
    with real_slurm(site=site, synthetic=False) as slurm:
        slurm.submit("-p", "cloud")
        jobs = {flags: slurm.submit(*flags.split()) for flags in places}
        over_the_limit = slurm.submit("-p", "gpu", "--gres", "gpu:h100:1")
        for job in jobs.values():
            slurm.wait_for(job, "RUNNING")
        assert {flags: slurm.field(job, "%N") for flags, job in jobs.items()} == places
        assert slurm.field(over_the_limit, "%r") == "QOSMaxGRESPerUser"
        eventually(lambda: slurm.run("sinfo", "-hn", "burst1", "-o", "%t").stdout == "alloc\n")
