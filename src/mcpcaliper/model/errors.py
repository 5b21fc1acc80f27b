"""Exceptions that end a command. A server's failure is a value, never one of these."""


class InputError(ValueError):
    """The command line or an input file is wrong. The message names the cause."""


class UnfinishedError(Exception):
    """A stage of long work had to stop. What it had done is kept, and the message says how to go on."""


def was_interrupted(error: BaseException | None) -> bool:
    """Whether Ctrl-C is behind it. A stage that stops in good order raises its own error, and so do some libraries."""
    pending, seen = [error], set()
    while pending:
        if (error := pending.pop()) is None or id(error) in seen:
            continue
        if isinstance(error, KeyboardInterrupt):
            return True
        seen.add(id(error))
        pending += [error.__cause__, error.__context__]
        if isinstance(error, BaseExceptionGroup):
            pending += error.exceptions
    return False
