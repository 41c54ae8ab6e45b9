"""The commands' exit statuses."""

from enum import IntEnum


class ExitStatus(IntEnum):
    SUCCESS = 0
    FAILURE = 1
    INVALID_INPUT = 2
    NOT_CONVERGED = 3
    INTERRUPTED = 130


def get_fit_status(is_converged: bool) -> ExitStatus:
    return ExitStatus.SUCCESS if is_converged else ExitStatus.NOT_CONVERGED
