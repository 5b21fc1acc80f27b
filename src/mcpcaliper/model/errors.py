"""Exceptions that end a command. A server's failure is a value, never one of these."""


class InputError(ValueError):
    """The command line or an input file is wrong. The message names the cause."""


class UnfinishedError(Exception):
    """A stage of long work had to stop. What it had done is kept, and the message says how to go on."""
