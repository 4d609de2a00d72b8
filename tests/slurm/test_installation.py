import pytest

from swhen.jobs.errors import SwhenError
from swhen.slurm.installation import Version, headers_version, plugin_folders, read_conf


def test_slurm_conf_is_read_as_slurm_reads_it(tmp_path):
    (tmp_path / "slurm.conf").write_text(
        "#JobSubmitPlugins=lua\n"
        "ClusterName = a  SlurmUser=slurm # MailProg=x\n"
        "INCLUDE more-%c.conf\n"
        "pluginDir=/a:\\\n/b\n"
    )
    (tmp_path / "more-a.conf").write_text('JobSubmitPlugins="lua,swhen"\nPluginDir=/earlier')
    assert read_conf(tmp_path / "slurm.conf") == {
        "clustername": "a",
        "slurmuser": "slurm",
        "jobsubmitplugins": "lua,swhen",
        "plugindir": "/a:/b",
    }


@pytest.mark.parametrize(
    ("line", "complaint"),
    [("Include gone.conf", "cannot read .*gone.conf"), ("Include slurm.conf", "includes itself")],
)
def test_a_bad_include_is_named(tmp_path, line, complaint):
    (tmp_path / "slurm.conf").write_text(line)
    with pytest.raises(SwhenError, match=complaint):
        read_conf(tmp_path / "slurm.conf")


def test_a_slurm_under_another_prefix_is_found(tmp_path, monkeypatch):
    files = {
        "include/slurm/slurm.h": "#define SLURM_VERSION_NUMBER 0x190502\n",
        "lib64/slurm/auth_munge.so": "",
        "etc/slurm.conf": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    monkeypatch.delenv("SLURM_CONF")
    assert headers_version(tmp_path) == Version(25, 5, 2)
    assert str(headers_version(tmp_path)) == "25.05.2"
    assert plugin_folders(tmp_path) == [tmp_path / "lib64/slurm"]
    (tmp_path / "etc/slurm.conf").write_text("PluginDir=/a:/b")
    assert list(map(str, plugin_folders(tmp_path))) == ["/a", "/b"]
