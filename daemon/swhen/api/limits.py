"""What the daemon and its clients must agree on."""

DEFAULT_SOCKET = "/run/swhen/swhen.sock"
MAX_MESSAGE_BYTES = 2**20
MAX_BATCH = 100
"""Submissions in one call, and jobs in one answer."""
MAX_POINTS = 1000
"""Waits, and likewise certainties, that one forecast may be asked at."""
