"""The one exception that reaches users as a message instead of a traceback."""


class SwhenError(Exception):
    """Something the user can put right. The message names the cause."""

    exit_status = 1
