import tomllib

import pytest

from support import ROOT, refusal, swhen
from swhen.jobs.errors import SwhenError
from swhen.service.config import Config, load_config

SAMPLE = ROOT / "etc/swhen.toml"


def test_the_sample_shows_every_setting_at_its_default():
    assert tomllib.loads(SAMPLE.read_text()) == Config().model_dump(mode="json")
    assert swhen("--sample-config", program="swhend").stdout == SAMPLE.read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("slurm.pol_seconds = 5", "there is no setting slurm.pol_seconds"),
        (
            "slurm.poll_seconds = 0",
            "slurm.poll_seconds: it must be greater than or equal to 1, not 0",
        ),
        ("slurm.poll_seconds = 100", "slurm: stale_seconds must be at least twice poll_seconds"),
        ("api.users.listen = '7461'", "api.users.listen: it must be HOST:PORT, not '7461'"),
        ("api.brokers.listen = '[::]:7462'", "api.brokers: listen needs a certificate, a key and"),
        ("plugin.socket = 'here'", "plugin.socket: it must be an absolute path"),
        ("training.model = 'oracle'", "training.model: it must be "),
        ("metrics.listen = '0.0.0.0:7463'", "metrics: listen must be on loopback, or have"),
        ("retention.job_days = 30", "retention.job_days must be 0, or at least accounting."),
        ("db = ", "is not valid TOML: Invalid value (at end of document)"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    (tmp_path / "swhen.toml").write_text(text)
    with pytest.raises(SwhenError) as error:
        load_config(tmp_path / "swhen.toml")
    assert message in str(error.value)


def test_the_daemon_checks_a_file_on_request(tmp_path):
    assert "valid" in swhen("--check", "--config", SAMPLE, program="swhend").stdout
    assert "cannot read" in refusal("--check", "--config", tmp_path / "absent", program="swhend")
