"""A throwaway machine with a real systemd, a Slurm under Debian's own units, and no network."""

import re
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from real_slurm import require
from support import ROOT, eventually

SYSTEM_PYTHON = "/usr/bin/python3"
_SCRIPTS = Path(__file__).with_name("install")
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"


class Machine:
    def __init__(self, systemd_pid):
        self._pid = systemd_pid

    def run(self, script, check=True):
        """Lines for root's shell, in the clone. The first that fails ends them."""
        enter = ["nsenter", f"--target={self._pid}", "--all", "--root", "--wd"]
        variables = [f"PATH={_PATH}", "HOME=/root", "LANG=C.UTF-8", "WHEELHOUSE=/srv/wheelhouse"]
        result = subprocess.run(
            [*enter, "env", "-i", *variables, "bash", "-ec", f"cd /srv/swhen\n{script}"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert not check or result.returncode == 0, (
            f"{result.stdout}{result.stderr}{self.run('journalctl -n 40', check=False).stdout}"
        )
        return result

    def follow(self, heading, **variables):
        """Run the commands that docs/install.md shows under a heading."""
        page = (ROOT / "docs/install.md").read_text()
        section = re.split(r"^##+ ", page.partition(f"# {heading}\n")[2], flags=re.M)[0]
        blocks = re.findall(r"^```sh\n(.*?)^```", section, re.M | re.S)
        assert blocks, f"there are no commands under {heading}"
        exports = (f"export {name}={value}\n" for name, value in variables.items())
        return self.run("".join([*exports, *blocks]))

    def property(self, name, unit="swhend"):
        return self.run(f"systemctl show --value --property {name} {unit}").stdout.strip()

    def journal(self, options="--unit swhend"):
        return self.run(f"journalctl --sync; journalctl --output cat {options}").stdout


@contextmanager
def booted(folder):
    """`folder` has `files` to lay over the root, and a `wheelhouse`."""
    require(all(map(shutil.which, ("systemd-nspawn", "ip"))), "systemd-container and iproute2")
    with subprocess.Popen([_SCRIPTS / "boot", folder, ROOT], stdin=subprocess.PIPE) as boot:
        machine = Machine(eventually(lambda: _systemd_pid(boot)))
        eventually(lambda: machine.run("systemctl is-active basic.target", False).returncode == 0)
        machine.run("tests/install/start-slurm")
        yield machine


def _systemd_pid(boot):
    assert boot.poll() is None, "the machine did not boot"
    with suppress(psutil.NoSuchProcess):
        family = psutil.Process(boot.pid).children(recursive=True)
        return next((each.pid for each in family if each.name() == "systemd"), None)
