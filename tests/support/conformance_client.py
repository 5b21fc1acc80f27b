"""The command that the conformance suite runs: `mcpcaliper scan URL`, with the flags that a user would add."""

import json
import os
import sys

if __name__ == "__main__":
    program, report, url = sys.argv[1:]
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    flags = []
    if "client_id" in context:
        flags = ["--client-id", context["client_id"]]
        os.environ["MCPCALIPER_CLIENT_SECRET"] = context["client_secret"]
    scenario = os.environ["MCP_CONFORMANCE_SCENARIO"]
    if scenario.startswith("auth/") and "client-credentials" not in scenario:
        flags.append("--login")
    os.execv(program, [program, "scan", url, "--format", "json", "--output", report, *flags])
