"""The one exception that reaches users as a message instead of a traceback."""


class SwhenError(Exception):
    """Something the user can put right. The message names the cause."""

    exit_status = 1


class NotFoundError(SwhenError):
    """The job is not known, or is not the caller's to see."""


class UnavailableError(SwhenError):
    """The question is sound, but nothing here can answer it now."""
