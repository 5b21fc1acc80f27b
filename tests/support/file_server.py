"""A stdio server that costs little to start. It lists the tools in a file, and a call repeats its query."""

import json
import sys

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "file", "version": "1"}}


def answer(method, params, tools):
    match method:
        case "initialize":
            return {"result": HELLO}
        case "tools/list":
            return {"result": {"tools": tools}}
        case "tools/call":
            text = params["arguments"]["query"] * params["arguments"].get("times", 1)
            return {"result": {"content": [{"type": "text", "text": text}]}}
    return {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as file:  # noqa: PTH123 (pathlib would double the start-up)
        listed = json.load(file)
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            reply = answer(message["method"], message.get("params"), listed)
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
