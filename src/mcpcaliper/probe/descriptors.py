"""The limit on open files, which bounds how many servers can be held at once."""

import contextlib
import sys

PER_REMOTE = 4
PER_PROGRAM = 8
"""A stdio server holds six, and more while it starts."""
_SPARE_DESCRIPTORS = 64


def room_for(probes: int, each: int = PER_PROGRAM) -> int:
    """How many of these probes the limit on open files allows, once it is raised as far as needed and allowed."""
    if sys.platform == "win32":
        return probes
    import resource

    needed = _SPARE_DESCRIPTORS + probes * each
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return probes
    with contextlib.suppress(OSError, ValueError):
        raised = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
        soft = raised
    return max(1, (soft - _SPARE_DESCRIPTORS) // each)
