"""The Gemini Developer API: generateContent, files and batches, under both versions and in both spellings."""

import re
import secrets

from tests.support.providers import dialects, rules
from tests.support.providers.base import ApiError, StandIn, renamed, timestamp
from tests.support.providers.serving import Reply, from_lines, to_lines

_V = "/v1(?:beta)?"
_SCHEMA_KEYS = {"parametersJsonSchema": "inputSchema", "parameters_json_schema": "inputSchema"}
_CODES = {
    400: (3, "INVALID_ARGUMENT"),
    401: (16, "UNAUTHENTICATED"),
    403: (7, "PERMISSION_DENIED"),
    404: (5, "NOT_FOUND"),
    429: (8, "RESOURCE_EXHAUSTED"),
    503: (14, "UNAVAILABLE"),
    504: (4, "DEADLINE_EXCEEDED"),
}
_INTERNAL = (13, "INTERNAL")
_FATES = {
    "too-long": ("The input token count (1250000) exceeds the maximum number of tokens allowed (1048576).", {}),
    "bad-settings": ("Thinking level MINIMAL is not supported for this model.", {}),
}


def _get(value, key, default=None):
    """A field by its name in camel case or in snake case."""
    return value.get(key, value.get(re.sub("[A-Z]", lambda upper: f"_{upper[0].lower()}", key), default))


class Gemini(StandIn):
    key_prefix = "AIza"
    fates = _FATES
    dialect = dialects.Contents()
    refusals = staticmethod(rules.gemini)

    @property
    def env(self):
        return {"GEMINI_API_KEY": self.key, "GOOGLE_GEMINI_BASE_URL": self.url}

    def routes(self):
        return [
            ("POST", f"{_V}/models/([^/]+):generateContent", "ask", self.ask),
            ("POST", f"{_V}/models/([^/]+):countTokens", "count", self._count),
            ("POST", f"/upload{_V}/files", "upload", self._start_upload),
            ("POST", "/upload/session/([^/]+)", None, self._receive),
            ("GET", f"(?:/download)?{_V}/(files/[^/]+):download", "results", lambda _, name: self.file(name)),
            ("POST", f"{_V}/models/([^/]+):batchGenerateContent", "create", self._create),
            ("GET", f"{_V}/batches", "list", self._list),
            ("GET", f"{_V}/(batches/[^/]+)", "status", self.status),
        ]

    def authenticate(self, request):
        key = request.headers.get("x-goog-api-key") or request.query.get("key")
        # The address of an upload is its own credential.
        if key != self.key and not request.path.startswith("/upload/session/"):
            reason = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}
            raise ApiError(400, f"API key not valid. Please pass a valid API key. ({key})", details=[reason])

    def unknown_model(self, model):
        return ApiError(
            404, f"models/{model} is not found for API version v1, or is not supported for generateContent."
        )

    def check_settings(self, body):
        if not body.get("contents"):
            raise ApiError(400, "* GenerateContentRequest.contents: contents is not specified")

    def tools_of(self, body):
        groups = [_get(group, "functionDeclarations", []) for group in body.get("tools", [])]
        return [renamed(tool, _SCHEMA_KEYS) for group in groups for tool in group]

    def error_body(self, error):
        status = _CODES.get(error.status, _INTERNAL)[1]
        return {"error": {"code": error.status, "message": error.message, "status": status, **error.details}}

    def response_body(self, model, said, tokens):
        part = {"text": said} if isinstance(said, str) else {"functionCall": {"name": said[0], "args": said[1]}}
        return {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}],
            "usageMetadata": {"promptTokenCount": tokens, "candidatesTokenCount": 12, "totalTokenCount": tokens + 12},
            "modelVersion": model,
        }

    def batch_body(self, batch):
        state = "RUNNING" if not batch.ended else "EXPIRED" if batch.expired else "SUCCEEDED"
        metadata = {
            "name": batch.id,
            "model": f"models/{batch.model}",
            "displayName": batch.label,
            "state": f"BATCH_STATE_{state}",
            "createTime": timestamp(batch.created),
            "batchStats": {"requestCount": str(len(batch.requests))},
        }
        if state == "SUCCEEDED" and batch.input_file:
            metadata["output"] = {"responsesFile": self._results_name(batch)}
        elif state == "SUCCEEDED":
            entries = [{"metadata": {"key": key}, **self._result(result)} for key, result in batch.results]
            metadata["output"] = {"inlinedResponses": {"inlinedResponses": entries}}
        return {"name": batch.id, "metadata": metadata, "done": batch.ended}

    def write_results(self, batch):
        if batch.input_file and not batch.expired:
            lines = ({"key": key, **self._result(result)} for key, result in batch.results)
            self.files[self._results_name(batch)] = to_lines(lines)

    def _results_name(self, batch):
        return batch.id.replace("batches/", "files/batch-")

    def _result(self, result):
        if result == "expired":  # Gemini expires whole jobs; this is the nearest that one request can come.
            result = ApiError(504, "Deadline expired before operation could complete.")
        if isinstance(result, ApiError):
            return {"error": {"code": _CODES.get(result.status, _INTERNAL)[0], "message": result.message}}
        return {"response": result}

    def _count(self, request, model):
        body = request.json()
        if "tools" in body:
            raise ApiError(400, 'Invalid JSON payload received. Unknown name "tools": Cannot find field.')
        return {"totalTokens": self.count_of(_get(body, "generateContentRequest", body), model)}

    def _start_upload(self, request):
        if request.headers.get("X-Goog-Upload-Command") != "start":
            raise ApiError(400, "An upload begins with the command start.")
        id_ = secrets.token_hex(6)
        self.files[f"files/{id_}"] = b""
        return Reply({}, headers={"X-Goog-Upload-URL": f"{self.url}/upload/session/{id_}"})

    def _receive(self, request, id_):
        name = f"files/{id_}"
        self.files[name] = self.file(name)[: int(request.headers["X-Goog-Upload-Offset"])] + request.body
        if "finalize" not in request.headers["X-Goog-Upload-Command"]:
            return Reply({}, headers={"X-Goog-Upload-Status": "active"})
        file = {"name": name, "sizeBytes": str(len(self.files[name])), "state": "ACTIVE"}
        return Reply({"file": file}, headers={"X-Goog-Upload-Status": "final"})

    def _create(self, request, model):
        self.check_model(model)
        batch = request.json()["batch"]
        source = _get(batch, "inputConfig")
        if name := _get(source, "fileName"):
            requests = [(line.get("key"), line["request"]) for line in from_lines(self.file(name))]
        elif len(request.body) >= 20 * 2**20:
            raise ApiError(400, "Request payload size exceeds the limit: 20971520 bytes.")
        else:
            requests = [(it.get("metadata", {}).get("key"), it["request"]) for it in source["requests"]["requests"]]
        if not requests or len({key for key, _ in requests if isinstance(key, str)}) < len(requests):
            raise ApiError(400, "A batch needs requests, each with a key of its own.")
        if message := self.rejection_of(requests):
            raise ApiError(400, message)
        fields = {"model": model, "label": _get(batch, "displayName"), "input_file": name}
        return self.batch_body(self.add_batch("batches/", requests, **fields))

    def _list(self, request):
        batches, more = self.page(_get(request.query, "pageToken"), _get(request.query, "pageSize"))
        return {"operations": list(map(self.batch_body, batches))} | ({"nextPageToken": batches[-1].id} if more else {})
