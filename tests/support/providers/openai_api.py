"""OpenAI's Chat Completions, Files and Batches."""

import json
import secrets
import time

from tests.support.providers import dialects, rules
from tests.support.providers.base import ApiError, StandIn, renamed
from tests.support.providers.serving import from_lines, to_lines

_ENDPOINT = "/v1/chat/completions"
_EXPIRED = {
    "code": "batch_expired",
    "message": "This request could not be executed before the completion window expired.",
}
_FATES = {
    "too-long": (
        "This model's maximum context length is 128000 tokens. However, your messages resulted in 250000 tokens.",
        {"param": "messages", "code": "context_length_exceeded"},
    ),
    "bad-settings": (
        "Function tools with reasoning_effort are not supported for this model in /v1/chat/completions.",
        {"param": "reasoning_effort"},
    ),
}


def _form(request):
    """The fields of a multipart body."""
    fields = {}
    for part in (b"\r\n" + request.body).split(b"\r\n--" + request.headers.get_boundary().encode())[1:-1]:
        head, _, content = part.partition(b"\r\n\r\n")
        fields[head.split(b'name="')[1].split(b'"')[0].decode()] = content
    return fields


class OpenAI(StandIn):
    key_prefix = "sk-proj-"
    fates = _FATES
    dialect = dialects.Completions()
    refusals = staticmethod(rules.openai)

    @property
    def env(self):
        return {"OPENAI_API_KEY": self.key, "OPENAI_BASE_URL": f"{self.url}/v1"}

    def routes(self):
        return [
            ("POST", _ENDPOINT, "ask", self.ask),
            ("POST", "/v1/responses/input_tokens", "count", self._count),
            ("POST", "/v1/files", "upload", self._upload),
            ("GET", "/v1/files/([^/]+)/content", "results", lambda _, id_: self.file(id_)),
            ("POST", "/v1/batches", "create", self._create),
            ("GET", "/v1/batches", "list", self._list),
            ("GET", "/v1/batches/([^/]+)", "status", self.status),
        ]

    def authenticate(self, request):
        key = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if key != self.key:
            raise ApiError(401, f"Incorrect API key provided: {key}.", code="invalid_api_key")

    def unknown_model(self, model):
        message = f"The model `{model}` does not exist or you do not have access to it."
        return ApiError(404, message, code="model_not_found")

    def check_settings(self, body):
        if body.get("tools") == []:
            message = "Invalid 'tools': empty array. Expected an array with minimum length 1, but got an empty array."
            raise ApiError(400, message, param="tools", code="empty_array")

    def tools_of(self, body):
        return [renamed(self._function(tool), {"parameters": "inputSchema"}) for tool in body.get("tools", [])]

    def _function(self, tool):
        if not isinstance(tool, dict):
            return tool
        return tool.get("function", {key: value for key, value in tool.items() if key not in ("type", "strict")})

    def error_body(self, error):
        kind = "server_error" if error.status >= 500 else "invalid_request_error"
        limited = {"type": "requests", "code": "rate_limit_exceeded"} if error.status == 429 else {}
        return {
            "error": {"message": error.message, "type": kind, "param": None, "code": None} | limited | error.details
        }

    def response_body(self, model, said, tokens):
        if isinstance(said, str):
            message, reason = {"content": said}, "stop"
        else:
            function = {"name": said[0], "arguments": said[1] if isinstance(said[1], str) else json.dumps(said[1])}
            call = {"id": "call_1", "type": "function", "function": function}
            message, reason = {"content": None, "tool_calls": [call]}, "tool_calls"
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": model,
            "choices": [{"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}],
            "usage": {"prompt_tokens": tokens, "completion_tokens": 12, "total_tokens": tokens + 12},
        }

    def batch_body(self, batch):
        expired = batch.expired or any(result == "expired" for _, result in batch.results)
        ending = "failed" if batch.rejection else "expired" if expired else "completed"
        completed = sum(isinstance(result, dict) for _, result in batch.results)
        problem = {"code": self.rejection_code, "line": None, "message": batch.rejection, "param": None}
        files = {kind: f"file-{kind}-{batch.id}" for kind in ("output", "error")}
        return {
            "id": batch.id,
            "object": "batch",
            "endpoint": _ENDPOINT,
            "completion_window": "24h",
            "input_file_id": batch.input_file,
            "status": ending if batch.ended else "in_progress" if batch.polled else "validating",
            "errors": {"object": "list", "data": [problem]} if batch.ended and batch.rejection else None,
            "created_at": int(batch.created),
            "expires_at": int(batch.created) + 86400,
            "metadata": batch.label,
            "request_counts": {
                "total": len(batch.requests) if batch.polled and not batch.rejection else 0,
                "completed": completed,
                "failed": len(batch.results) - completed,
            },
            **{f"{kind}_file_id": id_ if id_ in self.files else None for kind, id_ in files.items()},
        }

    def write_results(self, batch):
        for kind, good in (("output", True), ("error", False)):
            if lines := [self._line(id_, it) for id_, it in batch.results if isinstance(it, dict) == good]:
                self.files[f"file-{kind}-{batch.id}"] = to_lines(lines)

    def _line(self, id_, result):
        line = {"id": "batch_req_1", "custom_id": id_, "response": None, "error": None}
        if result == "expired":
            return line | {"error": _EXPIRED}
        status, body = (result.status, self.error_body(result)) if isinstance(result, ApiError) else (200, result)
        return line | {"response": {"status_code": status, "request_id": "req_1", "body": body}}

    def _count(self, request):
        body = request.json()
        if any(isinstance(tool, dict) and "function" in tool for tool in body.get("tools", [])):
            raise ApiError(400, "Missing required parameter: 'tools[0].name'.", param="tools[0].name")
        return {"object": "response.input_tokens", "input_tokens": self.count_of(body, body.get("model"))}

    def _upload(self, request):
        fields = _form(request)
        if fields.get("purpose") != b"batch":
            raise ApiError(400, "Invalid value for 'purpose'.", param="purpose")
        id_ = f"file-{secrets.token_hex(12)}"
        self.files[id_] = fields["file"]
        about = {"bytes": len(fields["file"]), "created_at": int(time.time()), "filename": "batch.jsonl"}
        return {"id": id_, "object": "file", "purpose": "batch", "status": "processed", **about}

    def _create(self, request):
        body = request.json()
        for name, value in (("endpoint", _ENDPOINT), ("completion_window", "24h")):
            if body.get(name) != value:
                raise ApiError(400, f"Invalid value for '{name}'.", param=name)
        lines = from_lines(self.file(body.get("input_file_id")))
        requests = [(line.get("custom_id"), line.get("body")) for line in lines]
        if not 1 <= len(lines) <= 50_000:
            rejection = "The input file must hold between 1 and 50000 requests."
        elif any((line.get("method"), line.get("url")) != ("POST", _ENDPOINT) for line in lines):
            rejection = "The URL provided for this request does not match the batch endpoint."
        elif len({id_ for id_, _ in requests if isinstance(id_, str)}) < len(requests):
            rejection = "The custom_id for this request is a duplicate of another request."
        else:
            rejection = self.rejection_of(requests)
        fields = {"label": body.get("metadata"), "input_file": body["input_file_id"], "rejection": rejection}
        return self.batch_body(self.add_batch("batch_", requests, **fields))

    def _list(self, request):
        batches, more = self.page(request.query.get("after"), request.query.get("limit"))
        first, last = (batches[0].id, batches[-1].id) if batches else (None, None)
        data = list(map(self.batch_body, batches))
        return {"object": "list", "data": data, "has_more": more, "first_id": first, "last_id": last}


class Compatible(OpenAI):
    """A plain local server. It wants a key only if `key` is set, and refuses one otherwise."""

    _KNOWN = frozenset({"model", "messages", "max_tokens", "tools", "tool_choice", "response_format"})

    def __init__(self):
        super().__init__()
        self.key = ""
        self.rules = False

    @property
    def env(self):
        return {}

    @property
    def base_url(self):
        return f"{self.url}/v1"

    def routes(self):
        return [("POST", "(?:/v1)?/chat/completions", "ask", self.ask)]

    def check_settings(self, body):
        super().check_settings(body)
        for name in sorted(body.keys() - self._KNOWN):
            raise ApiError(400, f"Unrecognized request argument supplied: {name}")
