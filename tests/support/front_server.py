"""front_server.py ERA: an upstream that answers with whatever a call tells it to, and logs what it receives."""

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
    if params["name"] == "grow":
        LISTS[arguments["part"]].append({"name": "new", "inputSchema": OBJECT})
        send(method=f"notifications/{arguments['part']}/list_changed")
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
        if "id" in request and (reply := answer(request["method"], request.get("params", {}))):
            if MODERN and "result" in reply:
                reply["result"].setdefault("resultType", "complete")
            send(id=request["id"], **reply)
