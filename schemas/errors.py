"""The errors that users see."""

import difflib
from collections.abc import Iterable


class OvenError(Exception):
    """A failure with a message that is complete without a traceback."""

    exit_code = 1


class InputError(OvenError):
    """Bad input. The message names the file, the place and the mend."""

    exit_code = 2


class CheckFailed(OvenError):
    """A build breaks a promise."""


class DryRun(OvenError):
    """A job was made ready and, as asked, not run."""

    exit_code = 0


def suggest(typed: str, valid: Iterable[str]) -> str:
    """The mend for a name that is not one of `valid`."""
    names = sorted(valid)
    close = difflib.get_close_matches(typed.lower(), names, n=1)
    guess = f"Did you mean '{close[0]}'? " if close else ""
    return f"{guess}Valid names: {', '.join(names)}."
