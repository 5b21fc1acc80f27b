"""Anthropic's Messages and Message Batches."""

import re
from collections import Counter

from tests.support.providers import dialects, rules
from tests.support.providers.base import ApiError, StandIn, renamed, timestamp
from tests.support.providers.serving import to_lines

_ID = "^[a-zA-Z0-9_-]{1,64}$"
_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
_FATES = {
    "too-long": ("prompt is too long: 250000 tokens > 200000 maximum", {}),
    "bad-settings": ("output_config.effort: This model does not support the effort parameter.", {}),
}


class Anthropic(StandIn):
    key_prefix = "sk-ant-"
    fates = _FATES
    dialect = dialects.Messages()
    refusals = staticmethod(rules.anthropic)

    @property
    def env(self):
        return {"ANTHROPIC_API_KEY": self.key, "ANTHROPIC_BASE_URL": self.url}

    def routes(self):
        return [
            ("POST", "/v1/messages", "ask", self.ask),
            ("POST", "/v1/messages/count_tokens", "count", self._count),
            ("POST", "/v1/messages/batches", "create", self._create),
            ("GET", "/v1/messages/batches", "list", self._list),
            ("GET", "/v1/messages/batches/([^/]+)", "status", self.status),
            ("GET", "/v1/messages/batches/([^/]+)/results", "results", lambda _, id_: self.file(id_)),
        ]

    def authenticate(self, request):
        key = request.headers.get("x-api-key") or request.headers.get("Authorization", "").removeprefix("Bearer ")
        if key != self.key:
            raise ApiError(401, f"invalid x-api-key: {key}")
        if "anthropic-version" not in request.headers:
            raise ApiError(400, "anthropic-version: header is required")

    def unknown_model(self, model):
        return ApiError(404, f"model: {model}")

    def check_settings(self, body):
        if not body.get("max_tokens"):
            raise ApiError(400, "max_tokens: Field required")
        for name in body.keys() & {"temperature", "top_p", "top_k"}:
            raise ApiError(400, f"{name}: Extra inputs are not permitted")

    def tools_of(self, body):
        return [renamed(tool, {"input_schema": "inputSchema"}) for tool in body.get("tools", [])]

    def error_body(self, error):
        inner = {"type": _TYPES.get(error.status, "api_error"), "message": error.message}
        return {"type": "error", "request_id": "req_1", "error": inner}

    def response_body(self, model, said, tokens):
        if isinstance(said, str):
            block, reason = {"type": "text", "text": said}, "end_turn"
        else:
            block, reason = {"type": "tool_use", "id": "toolu_1", "name": said[0], "input": said[1]}, "tool_use"
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [block],
            "stop_reason": reason,
            "stop_sequence": None,
            "usage": {"input_tokens": tokens, "output_tokens": 12},
        }

    def batch_body(self, batch):
        counts = Counter(self._result(result)["type"] for _, result in batch.results)
        counts["processing"] = 0 if batch.ended else len(batch.requests)
        if batch.ended:  # The counts add up to the requests, even where a line is lost or repeated.
            counts["succeeded"] = max(0, len(batch.requests) - counts["errored"] - counts["expired"])
        return {
            "id": batch.id,
            "type": "message_batch",
            "processing_status": "ended" if batch.ended else "in_progress",
            "request_counts": {
                key: counts[key] for key in ("processing", "succeeded", "errored", "canceled", "expired")
            },
            "created_at": timestamp(batch.created),
            "expires_at": timestamp(batch.created + 86400),
            "ended_at": timestamp(batch.created) if batch.ended else None,
            "results_url": f"{self.url}/v1/messages/batches/{batch.id}/results" if batch.ended else None,
        }

    def write_results(self, batch):
        self.files[batch.id] = to_lines({"custom_id": id_, "result": self._result(it)} for id_, it in batch.results)

    def _result(self, result):
        if isinstance(result, ApiError):
            return {"type": "errored", "error": self.error_body(result)}
        return {"type": "expired"} if result == "expired" else {"type": "succeeded", "message": result}

    def _count(self, request):
        body = request.json()
        if "max_tokens" in body:
            raise ApiError(400, "max_tokens: Extra inputs are not permitted")
        return {"input_tokens": self.count_of(body, body.get("model"))}

    def _create(self, request):
        requests = [(entry.get("custom_id"), entry.get("params")) for entry in request.json().get("requests", [])]
        if not 1 <= len(requests) <= 100_000:
            raise ApiError(400, "requests: List should have between 1 and 100000 items")
        for index, (id_, _) in enumerate(requests):
            if not isinstance(id_, str) or not re.fullmatch(_ID, id_):
                raise ApiError(400, f"requests.{index}.custom_id: String should match pattern '{_ID}'")
        if len(dict(requests)) < len(requests):
            raise ApiError(400, "requests: custom_id must be unique within a batch.")
        if message := self.rejection_of(requests):
            raise ApiError(400, message)
        return self.batch_body(self.add_batch("msgbatch_", requests))

    def _list(self, request):
        batches, more = self.page(request.query.get("after_id"), request.query.get("limit"))
        first, last = (batches[0].id, batches[-1].id) if batches else (None, None)
        return {"data": list(map(self.batch_body, batches)), "has_more": more, "first_id": first, "last_id": last}
