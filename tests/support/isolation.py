"""Run a command where only its own loopback interface exists."""


def without_network(command):
    """The command line that runs `command` in a network namespace with no route."""
    return ["bwrap", "--unshare-net", "--die-with-parent", "--dev-bind", "/", "/", "--", *map(str, command)]
