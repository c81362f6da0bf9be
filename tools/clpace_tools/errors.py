"""What a command raises to end with one line on standard error and an exit status."""


class CommandError(Exception):
    """A check or a run failed."""

    exit_status = 1


class BadInput(CommandError):
    """An argument, a file or the installation is wrong."""

    exit_status = 2


def one_line(error: BaseException) -> str:
    """Returns a library's message, which may span lines or be empty, as one line."""
    return " ".join(str(error).split()) or type(error).__name__
