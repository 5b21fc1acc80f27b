"""A file that has no name and never reaches a disk."""

import os

_MFD_CLOEXEC = 1


def memory_file(name: str, *, inheritable: bool = False) -> int:
    flags = 0 if inheritable else _MFD_CLOEXEC
    if hasattr(os, "memfd_create"):
        return os.memfd_create(name, flags)
    # conda's Python is built against a C library from before this call. The one that it runs with has it.
    import ctypes

    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), flags)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor
