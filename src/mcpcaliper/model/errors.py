"""Exceptions that mean the user's mistake. A server's failure is a value, never one of these."""


class InputError(ValueError):
    """The command line or an input file is wrong. The message names the cause."""
