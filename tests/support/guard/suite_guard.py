"""Refuse traffic that would leave loopback, and installs of servers that the suite has not pinned.

A refusal is raised before anything is sent. It is also written to a log that fails the test, since the code under
test may well swallow the exception. Every Python child loads this file, so it imports little, and late.
"""

import os
import socket
import sys

LOG = "SUITE_GUARD_LOG"
NETWORK = "SUITE_GUARD_NETWORK"
LOCAL_NAMES = ("", "localhost")
ADDRESS_AT = {"connect": 0, "connect_ex": 0, "sendto": -1, "sendmsg": 3, "bind": 0}
COMMAND_AT = {"subprocess.Popen": 1, "os.exec": 1, "os.posix_spawn": 1, "os.system": 0}


class Refused(PermissionError):
    pass


def _text(host):
    return os.fsdecode(bytes(host) if isinstance(host, bytearray) else host or "").lower()


def _packed(host):
    """The bytes of a numeric address in any spelling, or None for a name."""
    try:
        if ":" not in host:
            return socket.inet_aton(host)
        return socket.inet_pton(socket.AF_INET6, host.partition("%")[0]).removeprefix(bytes(10) + b"\xff\xff")
    except (OSError, ValueError):
        return None


def is_loopback(host):
    packed = _packed(host)
    if packed is None:
        return host in LOCAL_NAMES
    return not any(packed) or packed == bytes(15) + b"\x01" or (len(packed) == 4 and packed[0] == 127)


def network_offence(event, args):
    """What the audit event would send beyond loopback, or None."""
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        address = args[1]
        if isinstance(address, tuple) and isinstance(address[0], str | bytes) and not is_loopback(_text(address[0])):
            return f"traffic to {_text(address[0])} port {address[1]}"
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = _text(args[0])
        if host not in LOCAL_NAMES and _packed(host) is None:  # a numeric address is parsed, not looked up
            return f"a DNS query for {host}"
    elif event in ("socket.gethostbyaddr", "socket.getnameinfo"):
        host = _text(args[0][0] if isinstance(args[0], tuple) else args[0])
        if host not in ("localhost", "127.0.0.1", "::1"):
            return f"a reverse DNS query for {host}"
    return None


def network_namespace():
    try:
        return str(os.stat("/proc/self/ns/net").st_ino)  # noqa: PTH116 (pathlib is slow to import)
    except OSError:
        return ""


def _is_cut_off(suite_namespace):
    """Whether the test put this process in a namespace of its own, from which nothing can leave."""
    return network_namespace() != suite_namespace and [name for _, name in socket.if_nameindex()] == ["lo"]


def _is_pip():
    """pip has to download. What it was asked for was judged when it was started."""
    return getattr(getattr(sys.modules.get("__main__"), "__spec__", None), "name", "") == "pip.__main__" or (
        sys.argv[0].rpartition(os.sep)[2].rstrip("0123456789.") == "pip"
    )


def _install_offence(event, args):
    import suite_guard_installs

    cwd, env = args[2:4] if event == "subprocess.Popen" else (None, args[2] if len(args) > 2 else None)
    return suite_guard_installs.offence(args[COMMAND_AT[event]], cwd, os.environ if env is None else env)


def _check_name_first(method):
    """These methods resolve a host name before they raise their audit event, which would be too late."""
    original = getattr(socket.socket, method)

    def checked(self, *args):
        address = args[ADDRESS_AT[method]] if len(args) > max(ADDRESS_AT[method], 0) else None
        if self.family in (socket.AF_INET, socket.AF_INET6) and isinstance(address, tuple) and address:
            sys.audit("socket.gethostbyname", address[0])
        return original(self, *args)

    setattr(socket.socket, method, checked)


def arm():
    """Guard this process for the rest of its life, if the environment names a log."""
    if LOG not in os.environ or getattr(socket, "_suite_guard_armed", False):
        return
    socket._suite_guard_armed = True
    first_log, suite_namespace = os.environ[LOG], os.environ.get(NETWORK, "")

    def hook(event, args):
        if event in COMMAND_AT:
            offence = _install_offence(event, args)
        elif event.startswith("socket."):
            offence = None if _is_pip() else network_offence(event, args)
        else:
            return
        if offence and not _is_cut_off(suite_namespace):
            with open(os.environ.get(LOG, first_log), "a", errors="backslashreplace") as log:  # noqa: PTH123
                log.write(f"{offence}\n")
            raise Refused(f"the test suite's guard refused {offence}")

    sys.addaudithook(hook)
    for method in ADDRESS_AT:
        if hasattr(socket.socket, method):
            _check_name_first(method)
