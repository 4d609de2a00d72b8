"""`swhen doctor`: check an installation."""

import sys
from pathlib import Path

import click

from swhen.cli import display, forecast_options
from swhen.cli.common import config_option, echo_document, json_option


@click.command("doctor")
@config_option
@forecast_options.address_option
@json_option
def command(config: Path | None, address: str | None, as_json: bool) -> None:
    """Check this installation, and give the fix for each fault.

    \b
      swhen doctor

    Run it as root on slurmctld's host. It changes nothing. The exit status is 1 if a check fails.
    """
    from swhen.doctor.context import CheckContext
    from swhen.doctor.result import Severity
    from swhen.doctor.run_checks import run_checks

    checks = []
    for name, finding in run_checks(CheckContext(config, address)):
        checks.append({"check": name, **finding._asdict()})
        if not as_json:
            verdict = finding.verdict.upper() if finding.fix else finding.verdict
            display.say([f"{verdict:8} {name:12} {finding.detail}"])
            display.say([f"{'fix:':>21} {finding.fix}"] if finding.fix else [])
    is_well = all(check["verdict"] is not Severity.FAILED for check in checks)
    if as_json:
        echo_document({"ok": is_well, "checks": checks})
    sys.exit(not is_well)
