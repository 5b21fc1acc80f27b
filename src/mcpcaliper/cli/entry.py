"""The executable. A server takes about as long to boot as we take to load, so the two are overlapped."""

import gc
import os
import sys

_PLAIN_FLAGS = ("-v", "-vv", "--verbose", "--sandbox")
_PLAIN_CHOICES = {"--format": ("text", "json"), "--fail-on": ("error", "warning", "note", "never")}


def run() -> None:
    gc.disable()  # loading makes many objects and no garbage
    try:
        _start_server_early(sys.argv[1:])
        from mcpcaliper.cli.main import main

        code = main(sys.argv[1:])
    except KeyboardInterrupt:
        code = 130
    except OSError as error:  # out of descriptors, memory or disk
        print(f"Error: {error}", file=sys.stderr)
        code = 3
    _exit(code)


def _start_server_early(arguments: list[str]) -> None:
    """Only for a `scan -- COMMAND` whose every option is known to be valid and whose launch is known in full."""
    if arguments[:1] != ["scan"] or "--" not in arguments or sys.platform == "win32":
        return
    split = arguments.index("--")
    command, options = arguments[split + 1 :], iter(arguments[1:split])
    env = {}
    for option in options:
        if option in _PLAIN_FLAGS:
            continue
        value = next(options, "")
        name, assigned, text = value.partition("=")
        if option == "--env" and name and (assigned or name in os.environ):
            env[name] = text if assigned else os.environ[name]
        elif value not in _PLAIN_CHOICES.get(option, ()):
            return
    if not command or not command[0]:
        return
    if "--sandbox" in arguments[:split]:
        from mcpcaliper.sandbox.early import give_confined_head_start

        give_confined_head_start(tuple(command), env)
    else:
        from mcpcaliper.wire.launch import give_head_start

        give_head_start(tuple(command), env)


def _exit(code: int) -> None:
    """Leave without tearing down the interpreter, which takes longer than judging a server."""
    import atexit

    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (OSError, ValueError, AttributeError):
            continue  # the reader has gone, or there never was one
    os._exit(code)
