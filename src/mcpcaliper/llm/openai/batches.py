"""The Batch API: requests go up in a file, and results come back in two."""

from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

from mcpcaliper.llm.batching import CANCELLED, EXPIRED, BatchService, unanswered
from mcpcaliper.llm.bodies import count_at, dig, encode_lines, list_at, required_text, text_at, with_schema_as
from mcpcaliper.llm.interface import BatchLimits, BatchStatus, Candidate, Json
from mcpcaliper.llm.openai.client import ENDPOINT, SdkClient, offering, read_reply
from mcpcaliper.llm.question import MAX_OUTPUT_TOKENS, PROMPT
from mcpcaliper.model.answer import Answer

_LABEL = "mcpcaliper"
_ENDINGS = {"completed": None, "expired": EXPIRED, "cancelled": CANCELLED}


class Batches(BatchService[SdkClient]):
    limits = BatchLimits(requests=50_000, bytes=190_000_000)  # of 200 MB

    def request(self, id_: str, tools: Sequence[Any]) -> Json:
        return {"custom_id": id_, "method": "POST", "url": ENDPOINT, "body": self._body(tools)}

    def _body(self, tools: Sequence[Any]) -> Json:
        return {
            "model": self.choice.model,
            "messages": [{"role": "user", "content": PROMPT}],
            "max_completion_tokens": MAX_OUTPUT_TOKENS,
            **self.client.reasoning,
            **offering(tools),
        }

    def _create(self, label: str, requests: Sequence[Json]) -> str:
        upload = ("requests.jsonl", encode_lines(requests), "application/jsonl")
        file = self._upload(lambda: self.client.sdk.files.create(file=upload, purpose="batch").id)
        batch = {"input_file_id": file, "endpoint": ENDPOINT, "completion_window": "24h", "metadata": {_LABEL: label}}
        return required_text(self.client.post("/batches", batch), "id")

    def _find(self, label: str, size: int, not_before: str) -> Iterator[Candidate]:
        for batch in self._listed("/batches", "after"):
            if dig(batch, "metadata", _LABEL) == label:
                yield Candidate(id=required_text(batch, "id"), certain=True)

    def _status(self, batch: str) -> BatchStatus:
        found = self.client.get(f"/batches/{quote(batch)}")
        status = required_text(found, "status")
        if status in _ENDINGS:
            return BatchStatus(state="ended", answer=_ENDINGS[status])
        if status != "failed":
            return BatchStatus(state="running")
        if errors := list_at(found, "errors", "data"):  # the file failed validation
            return BatchStatus(state="rejected", answer=self.client.fault(errors[0], 400).answer())
        return BatchStatus(state="ended", answer=unanswered("server-error", "The batch failed, with no reason given."))

    def _result_lines(self, batch: str) -> list[Json]:
        found = self.client.get(f"/batches/{quote(batch)}")
        required_text(found, "status")
        files = filter(None, (text_at(found, "output_file_id"), text_at(found, "error_file_id")))
        return [line for file in files for line in self._file_lines(file)]

    def _file_lines(self, file: str) -> list[Json]:
        return self._download(lambda: self.client.sdk.files.content(file).content)

    def _result(self, line: Json) -> tuple[str, Answer | None]:
        id_, status = text_at(line, "custom_id"), count_at(line, "response", "status_code")
        body = dig(line, "response", "body")
        if status and status >= 400:
            return id_, self.client.fault(body or line.get("error"), status).answer()
        if line.get("error"):
            return id_, self.client.fault(line["error"]).answer()
        return id_, read_reply(body)

    def _ask(self, tools: Sequence[Any]) -> Answer | None:
        return read_reply(self.client.post("/chat/completions", self._body(tools)))

    def _count(self, tools: Sequence[Any]) -> int | None:
        # Only the Responses API counts, and it is strict unless told otherwise.
        functions = [
            {"type": "function", **with_schema_as("parameters", tool), "strict": False}
            if isinstance(tool, dict)
            else tool
            for tool in tools
        ]
        body = {"model": self.choice.model, "input": PROMPT, **({"tools": functions} if functions else {})}
        return count_at(self.client.post("/responses/input_tokens", body), "input_tokens")
