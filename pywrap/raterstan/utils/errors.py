"""The package's exceptions and warnings."""


class DataError(ValueError):
    """The data, a file or an option is invalid, or the design does not identify the model.

    The message names the cause and the remedy. Row numbers in it are labels of the table's index,
    which `read` sets to the file's row numbers.

    Parameters
    ----------
    *args
        The message, as for `ValueError`.
    """


class StanError(RuntimeError):
    """CmdStan could not be installed, or a Stan program could not be compiled or run.

    Parameters
    ----------
    *args
        The message, as for `RuntimeError`.
    """


class ConvergenceWarning(UserWarning):
    """The estimator did not converge, so the fit's estimates are unreliable.

    The fit is still returned. Its `converged` is False, and its `doubts` lists the reasons.

    Parameters
    ----------
    *args
        The message, as for `UserWarning`.
    """
