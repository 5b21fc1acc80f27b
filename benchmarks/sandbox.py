"""Time `mcpcaliper scan --sandbox -- server-memory` against the same scan without `--sandbox`.

Both are whole runs of the executable on the same installed server, and both start the server before the rest of the
program loads. Installing is not timed.
"""

import json
import sys

import harness
from harness import Contender

TARGET = 1.10
TOOLS = 9


def listed_in(backend):
    def did_the_work(output):
        (server,) = json.loads(output)["servers"]
        used = (server.get("launch") or {}).get("sandbox", {}).get("backend")
        return len(server["tools"]) == TOOLS and used == backend

    return did_the_work


def main():
    options = harness.parser(__doc__).parse_args()
    server = harness.server("memory", "mcp-server-memory")
    harness.leave_the_network()

    scan = [harness.mcpcaliper(), "scan", "--format", "json"]
    contenders = [
        Contender("scan", [*scan, "--", server], listed_in(None)),
        Contender("scan --sandbox", [*scan, "--sandbox", "--", server], listed_in("bubblewrap")),
    ]
    with harness.Workspace() as workspace:
        seconds = workspace.measure(contenders, options.runs)
    return harness.report(seconds, "scan", "scan --sandbox", TARGET)


if __name__ == "__main__":
    sys.exit(main())
