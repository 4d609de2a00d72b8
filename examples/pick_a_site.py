#!/usr/bin/env python3
"""Submit a script to whichever site is surest to start it within an hour.

    pick_a_site.py job.sh east=east.example:7461 west=west.example:7461

Each name is a cluster that `sbatch --clusters` can reach, and each address that of its swhend.
"""

import os
import subprocess
import sys

from swhen.client import Broker, parse_submission

script, *pairs = sys.argv[1:]
sites = dict(pair.split("=", 1) for pair in pairs)

with Broker(sites, timeout=5) as broker:
    selection, left_out = broker.select_queue(parse_submission([script], os.environ), deadline=3600)

for site, why in left_out.items():
    print(f"left out {site}: {why}", file=sys.stderr)
if not selection.chosen:
    sys.exit(selection.reason)

print(selection.reason, flush=True)
site, partition = selection.chosen.site, selection.chosen.forecast.request.partition
sys.exit(subprocess.call(["sbatch", f"--clusters={site}", f"--partition={partition}", script]))
