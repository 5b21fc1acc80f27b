"""Batch jobs. Requests always go up in a file, which may be a hundred times the size of an inline batch."""

import io
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

from mcpcaliper.llm.batching import CANCELLED, EXPIRED, BatchService
from mcpcaliper.llm.bodies import count_at, dig, encode_lines, list_at, required_text, text_at
from mcpcaliper.llm.gemini.client import SdkClient, offering, read_reply
from mcpcaliper.llm.interface import BatchLimits, BatchStatus, Candidate, Json, UnconfirmedError
from mcpcaliper.llm.question import MAX_OUTPUT_TOKENS, PROMPT
from mcpcaliper.model.answer import Answer

_ENDINGS = {"SUCCEEDED": None, "EXPIRED": EXPIRED, "CANCELLED": CANCELLED}


class Batches(BatchService[SdkClient]):
    limits = BatchLimits(requests=100_000, bytes=1_800_000_000)  # of 2 GB; no limit on requests is published

    def request(self, id_: str, tools: Sequence[Any]) -> Json:
        return {"key": id_, "request": self._body(tools)}

    def _input(self, tools: Sequence[Any]) -> Json:
        return {"contents": [{"role": "user", "parts": [{"text": PROMPT}]}], **offering(tools)}

    def _body(self, tools: Sequence[Any]) -> Json:
        return {
            **self._input(tools),
            "generationConfig": {"maxOutputTokens": MAX_OUTPUT_TOKENS, **self.client.reasoning},
        }

    def _create(self, label: str, requests: Sequence[Json]) -> str:
        content = io.BytesIO(encode_lines(requests))
        file = self._upload(lambda: self.client.sdk.files.upload(file=content, config={"mime_type": "jsonl"}).name)
        batch = {"displayName": label, "inputConfig": {"fileName": file}}
        reply = self.client.post(f"{self.client.model_path}:batchGenerateContent", {"batch": batch})
        return required_text(reply, "name")

    def _find(self, label: str, size: int, not_before: str) -> Iterator[Candidate]:
        tokens: list[str] = []
        while True:
            page = self.client.get("batches?pageSize=100" + (f"&pageToken={quote(tokens[-1])}" if tokens else ""))
            token = text_at(page, "nextPageToken")
            # An empty list is left out, so a page with nothing on it is `{}`.
            if page and not token and not isinstance(page.get("operations"), list):
                raise UnconfirmedError(f"The reply of {self.host} is not a list of batches.")
            for batch in list_at(page, "operations"):
                if dig(batch, "metadata", "displayName") == label:
                    yield Candidate(id=required_text(batch, "name"), certain=True)
            if not token:
                return
            if token in tokens:
                raise UnconfirmedError(f"The list of batches at {self.host} repeats a page.")
            tokens.append(token)

    def _status(self, batch: str) -> BatchStatus:
        found = self.client.get(quote(batch))
        state = required_text(found, "metadata", "state").rpartition("_STATE_")[2]
        if state in _ENDINGS:
            return BatchStatus(state="ended", answer=_ENDINGS[state])
        if state != "FAILED":
            return BatchStatus(state="running")
        fault = self.client.fault(found.get("error") or dig(found, "metadata", "error"))
        return BatchStatus(state="rejected" if fault.invalid else "ended", answer=fault.answer())

    def _result_lines(self, batch: str) -> list[Json]:
        found = self.client.get(quote(batch))
        required_text(found, "metadata", "state")
        output = dig(found, "metadata", "output") or found.get("response")
        if file := text_at(output, "responsesFile"):
            return self._download(lambda: self.client.sdk.files.download(file=file))
        return [line for line in list_at(output, "inlinedResponses", "inlinedResponses") if isinstance(line, dict)]

    def _result(self, line: Json) -> tuple[str, Answer | None]:
        id_ = text_at(line, "key") or text_at(line, "metadata", "key")
        if error := line.get("error") or dig(line, "response", "error"):
            return id_, self.client.fault(error).answer()
        if dig(line, "status", "code"):
            return id_, self.client.fault(line["status"]).answer()
        return id_, read_reply(line.get("response"))

    def _ask(self, tools: Sequence[Any]) -> Answer | None:
        return read_reply(self.client.post(f"{self.client.model_path}:generateContent", self._body(tools)))

    def _count(self, tools: Sequence[Any]) -> int | None:
        body = {"generateContentRequest": {"model": f"models/{self.choice.model}", **self._input(tools)}}
        return count_at(self.client.post(f"{self.client.model_path}:countTokens", body), "totalTokens")
