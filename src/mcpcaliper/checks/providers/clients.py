"""The names under which clients send a server's tools."""

import re
from typing import NamedTuple

from mcpcaliper.checks.providers.limits import NAME_CHARACTERS

NOT_IN_NAME = re.compile(f"[^{NAME_CHARACTERS}]")
_MAX_SERVER = 1000
"""Far beyond every limit. Each tool would otherwise pay for the whole of a longer name."""


class Naming(NamedTuple):
    title: str
    template: str
    cut_at: int | None = None
    """Where a long name may be cut, so that two become one."""

    def prefixed(self, server: str, tool: str) -> str:
        return NOT_IN_NAME.sub("_", self.template.format(server=server[:_MAX_SERVER], tool=tool))

    def sent(self, server: str, tool: str) -> str:
        return self.prefixed(server, tool)[: self.cut_at]


NAMINGS = {
    "claude-code": Naming("Claude Code", "mcp__{server}__{tool}"),
    # These two forms are not documented. Only Cursor's bound on the length is certain.
    "cursor": Naming("Cursor", "{server}_{tool}"),
    "vscode": Naming("VS Code", "mcp_{server}_{tool}", cut_at=64),
}
