"""Short ways to compare two tools or two schemas."""

from mcpcaliper.contract.diff import diff_snapshots
from mcpcaliper.contract.kinds import KINDS
from mcpcaliper.model.snapshot import Snapshot


def diff_tools(old, new):
    changes = diff_snapshots("s", *(Snapshot(tools=({"name": "t", **tool},)) for tool in (old, new)))
    assert all(change.kind in KINDS for change in changes)
    return changes


def diff_schemas(old, new, field="inputSchema"):
    return diff_tools({field: old}, {field: new})


def breaking(changes):
    return [change for change in changes if change.class_ == "breaking"]
