"""A protected MCP server and its authorization server, on two loopback ports."""

import base64
import contextlib
import hashlib
import json
import secrets
import shlex
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode

from tests.support.paths import ROOT

BROWSER = shlex.join([sys.executable, str(ROOT / "tests" / "support" / "browser.py"), "%s"])
CLIENT_ID, CLIENT_SECRET = "robot", "c7Qx91LmZp04RtVb"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        is_json = body.startswith("{")
        fields = json.loads(body) if is_json else dict(parse_qsl(body or query))
        status, headers, reply = self.server.answer(path, self.headers, fields)
        data = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Protected(contextlib.ExitStack):
    """Tests change the attributes to make it misbehave. Refresh tokens work once."""

    def __init__(self):
        super().__init__()
        self.origin, self.issuer = self._serve(self._resource), self._serve(self._authority)
        self.url = f"{self.origin}/mcp"
        self.metadata = {
            "issuer": self.issuer,
            "authorization_endpoint": f"{self.issuer}/authorize",
            "token_endpoint": f"{self.issuer}/token",
            "registration_endpoint": f"{self.issuer}/register",
            "code_challenge_methods_supported": ["S256"],
        }
        self.lifetime, self.needed_scope, self.deny, self.token_reply, self.moved_to = 3600, None, False, None, None
        self.access, self.refresh, self.codes = {}, {}, {}
        self.issued, self.asked, self.headers_seen, self.sent_tokens = [], [], [], []

    def steps(self):
        """What the authorization server was asked to do, apart from giving its metadata."""
        return [fields.get("grant_type", path[1:]) for path, fields in self.asked if "well-known" not in path]

    def _serve(self, answer):
        server = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Handler))
        server.answer = answer
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

    def _resource(self, path, headers, message):
        if path == "/metadata":
            return 200, {}, {"resource": self.url, "authorization_servers": [self.issuer]}
        if self.moved_to:
            return 307, {"Location": self.moved_to}, {}
        token = headers.get("Authorization", "").removeprefix("Bearer ")
        self.sent_tokens += [token] if token else []
        challenge = f'Bearer resource_metadata="{self.origin}/metadata"'
        if token not in self.access:
            return 401, {"WWW-Authenticate": f'{challenge}, scope="read"'}, {"error": f"unknown token {token}"}
        if self.needed_scope and self.needed_scope not in self.access[token].split():
            return (
                403,
                {"WWW-Authenticate": f'{challenge}, error="insufficient_scope", scope="{self.needed_scope}"'},
                {},
            )
        tool = {"name": "whoami", "description": f"You are {token}", "inputSchema": {"type": "object"}}
        result = {
            "initialize": {
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "protected", "version": "1"},
            },
            "tools/list": {"tools": [tool]},
        }.get(message.get("method"))
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "no such method"}}
        return 200 if "id" in message else 202, {}, {"jsonrpc": "2.0", "id": message.get("id"), **reply}

    def _authority(self, path, headers, fields):
        self.asked.append((path, fields))
        self.headers_seen.append(str(headers))
        if path == "/register":
            return 201, {}, {**fields, "client_id": secrets.token_hex(4)}
        if path == "/authorize":
            code = secrets.token_hex(16)
            self.codes[code] = fields
            answer = {"error": "access_denied"} if self.deny else {"code": code}
            return 302, {"Location": f"{fields['redirect_uri']}?{urlencode(answer | {'state': fields['state']})}"}, {}
        if path != "/token":
            return 200, {}, self.metadata
        if self.token_reply:
            return 200, {}, self.token_reply
        scope = self._granted_scope(headers, fields) if fields.get("resource") == self.url else None
        if scope is None:
            return 400, {}, {"error": "invalid_grant", "you_sent": [fields, headers.get("Authorization")]}
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        self.access[access] = self.refresh[refresh] = scope
        self.issued += [access, refresh]
        tokens = {"access_token": access, "token_type": "bearer", "expires_in": self.lifetime}
        return 200, {}, tokens | ({} if fields["grant_type"] == "client_credentials" else {"refresh_token": refresh})

    def _granted_scope(self, headers, fields):
        if fields["grant_type"] == "refresh_token":
            return self.refresh.pop(fields["refresh_token"], None)
        if fields["grant_type"] == "client_credentials":
            basic = base64.b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
            known = headers.get("Authorization") == f"Basic {basic}" or fields.get("client_secret") == CLIENT_SECRET
            return fields["scope"] if known else None
        asked = self.codes.pop(fields["code"])
        proof = base64.urlsafe_b64encode(hashlib.sha256(fields["code_verifier"].encode()).digest()).rstrip(b"=")
        return asked["scope"] if proof.decode() == asked["code_challenge"] else None
