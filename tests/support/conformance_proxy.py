"""The proxy in the conformance suite: `client URL` as its client, or `server SUITE... -- SCENARIO...` as its server."""

import json
import os
import subprocess
import sys

from tests.support.front import Wire, address_of, proxy, upstream

# Valid arguments, so that nothing but the proxy's refusal keeps an invalid tool from being called.
HEADER_CALLS = {
    "valid_tool": {"region": "north"},
    "invalid_object_header": {"data": {}},
    "invalid_array_header": {"items": []},
    "invalid_null_header": {"nil": None},
    "invalid_number_header": {"score": 1.5},
    **{f"invalid_duplicate_{case}_case": {"field1": "a", "field2": "b"} for case in ("same", "diff")},
    **{
        f"invalid_{fault}": {"value": "a"}
        for fault in ("empty_header", "space_in_name", "colon_in_name", "non_ascii_name", "control_char_name")
    },
}


def as_client(url):
    with proxy(url) as process:
        wire = Wire(process, modern=True)

        def use(tool, **arguments):
            return wire.request("tools/call", name=tool, arguments=arguments)["result"]["content"][0]["text"]

        scenario = os.environ["MCP_CONFORMANCE_SCENARIO"]
        if scenario == "json-schema-2020-12-preservation":
            definition = json.loads(use("tool_load", name="json_schema_2020_12_tool"))
            calls = {"json_schema_echo": {"schema": definition["inputSchema"]}}
        else:
            calls = {"add_numbers": {"a": 2, "b": 3}} if scenario == "tools_call" else HEADER_CALLS
        for name, arguments in calls.items():
            print(use("tool_call", name=name, arguments=arguments))


def as_server(*words):
    cut = words.index("--")
    diagnostic = ("--expose", "test_*", "--", *upstream(), "diagnostics")
    with proxy("--http", 0, "--", *upstream()) as plain, proxy("--http", 0, *diagnostic) as exposing:
        usual, with_diagnostics = address_of(plain), address_of(exposing)
        for scenario in words[cut + 1 :]:
            # That one calls tools by name. Others call the first that is listed, and expect no error from it.
            url = with_diagnostics if scenario == "server-stateless" else usual
            subprocess.run([*words[:cut], "server", "--url", url, "--scenario", scenario, "-o", scenario], timeout=60)


if __name__ == "__main__":
    {"client": as_client, "server": as_server}[sys.argv[1]](*sys.argv[2:])
