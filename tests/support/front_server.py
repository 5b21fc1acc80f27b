"""front_server.py ERA [diagnostics]: an upstream that answers as a call tells it to, and logs what it receives."""

import json
import os
import sys
from pathlib import Path

MODERN = sys.argv[1] == "modern"
CAPABILITIES = {"tools": {"listChanged": True}, "prompts": {"listChanged": True}, "resources": {}, "completions": {}}
OBJECT = {"type": "object"}
ODD_TOOLS = [
    {"name": "plain", "inputSchema": OBJECT, "x-vendor": [None], "annotations": {"readOnlyHint": True, "x": 1}},
    {"name": "numbered", "description": 5, "title": None, "annotations": {"readOnlyHint": "yes"}, "icons": [3]},
    {"name": "loose", "inputSchema": {**OBJECT, "required": True, "properties": {"a": True}}},
    {"name": "rows", "inputSchema": OBJECT, "outputSchema": {"type": "array"}},
    {"name": "dangling", "inputSchema": OBJECT, "outputSchema": {**OBJECT, "properties": {"a": {"$ref": "#/no"}}}},
]
LISTS = {
    "tools": [{"name": name, "inputSchema": OBJECT} for name in ("reply", "hang", "grow")] + ODD_TOOLS,
    "prompts": [{"name": "greet", "arguments": [{"name": "who", "required": "yes"}]}],
    "resources": [{"uri": "note://a", "name": "a"}, {"uri": "note://nameless"}],
}
# What the conformance suite calls by name.
DIAGNOSTICS = (
    "missing_capability",
    "streaming_elicitation",
    "logging_tool",
    "trigger_prompt_change",
    "trigger_tool_change",
)
if "diagnostics" in sys.argv:
    LISTS["tools"] += [{"name": f"test_{name}", "description": name, "inputSchema": OBJECT} for name in DIAGNOSTICS]
PLACED = {
    "prompts/get": {"messages": [{"role": "user", "content": {"type": "text", "text": "hello"}}], "x": 1},
    "resources/read": {"contents": [{"uri": "note://a", "blob": "AAAA", "x": None}]},
    "resources/templates/list": {"resourceTemplates": []},
    "completion/complete": {"completion": {"values": ["Ada"]}},
}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(params):
    arguments = params["arguments"]
    if (token := params.get("_meta", {}).get("progressToken")) is not None:
        send(method="notifications/progress", params={"progressToken": token, "progress": 1, "message": "m", "x": 2})
    triggers = {"test_trigger_prompt_change": "prompts", "test_trigger_tool_change": "tools"}
    if part := triggers.get(params["name"]) or arguments.get("part"):
        name = f"test_{len(LISTS[part])}" if params["name"] in triggers else "new"
        LISTS[part].append({"name": name, "inputSchema": OBJECT})
        send(method=f"notifications/{part}/list_changed")
    if params["name"] == "test_missing_capability":
        return {"error": {"code": -32021, "message": "No", "data": {"requiredCapabilities": {"sampling": {}}}}}
    if params["name"] == "test_logging_tool":
        send(method="notifications/message", params={"level": "error", "data": "unasked"})
    if params["name"] == "test_streaming_elicitation":
        send(id="asked", method="elicitation/create", params={"message": "?", "requestedSchema": OBJECT})
    if params["name"] == "hang":
        return None
    return json.loads(arguments.get("json", '{"result": {"content": []}}'))


def answer(method, params):
    if method == "server/discover" and MODERN:
        return {"result": {"supportedVersions": ["2026-07-28"], "capabilities": CAPABILITIES}}
    if method == "initialize" and not MODERN:
        about = {"capabilities": CAPABILITIES, "serverInfo": {"name": "upstream", "version": "1"}}
        return {"result": {"protocolVersion": "2025-11-25", **about}}
    if method == "tools/call":
        return call(params)
    if params.get("uri") == "note://gone":
        return {"error": {"code": -32002, "message": "Gone"}}
    if method in PLACED:
        return {"result": dict(PLACED[method])}
    if (part := method.removesuffix("/list")) in LISTS:
        return {"result": {part: LISTS[part]}}
    return None if method == "subscriptions/listen" else {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    Path("pid").write_text(str(os.getpid()))
    Path("environment").write_text(json.dumps(dict(os.environ)))
    for line in sys.stdin:
        with Path("received").open("a") as log:
            log.write(line)
        request = json.loads(line)
        if {"id", "method"} <= request.keys() and (reply := answer(request["method"], request.get("params", {}))):
            if MODERN and "result" in reply:
                reply["result"].setdefault("resultType", "complete")
            send(id=request["id"], **reply)
