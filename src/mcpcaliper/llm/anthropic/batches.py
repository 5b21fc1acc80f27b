"""Message Batches."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote

import httpx2

from mcpcaliper.llm.anthropic.client import SdkClient, offering, read_reply
from mcpcaliper.llm.batching import CANCELLED, EXPIRED, BatchService, unanswered
from mcpcaliper.llm.bodies import count_at, dig, required_text, text_at
from mcpcaliper.llm.interface import BatchLimits, BatchStatus, Candidate, Json
from mcpcaliper.llm.question import MAX_OUTPUT_TOKENS, PROMPT
from mcpcaliper.model.answer import Answer

_BATCHES = "/v1/messages/batches"
_CLOCK_SKEW = timedelta(days=1)  # covers a clock that is set to the wrong time zone


class Batches(BatchService[SdkClient]):
    limits = BatchLimits(requests=100_000, bytes=240_000_000)  # of 256 MB

    def request(self, id_: str, tools: Sequence[Any]) -> Json:
        return {"custom_id": id_, "params": self._params(tools)}

    def _input(self, tools: Sequence[Any]) -> Json:
        return {"model": self.choice.model, "messages": [{"role": "user", "content": PROMPT}], **offering(tools)}

    def _params(self, tools: Sequence[Any]) -> Json:
        return {**self._input(tools), "max_tokens": MAX_OUTPUT_TOKENS, **self.client.reasoning}

    def _create(self, label: str, requests: Sequence[Json]) -> str:
        return required_text(self.client.post(_BATCHES, {"requests": list(requests)}), "id")

    def _find(self, label: str, size: int, not_before: str) -> Iterator[Candidate]:
        begun = _moment(not_before)
        for batch in self._listed(_BATCHES, "after_id"):
            created = _moment(text_at(batch, "created_at"))
            # What cannot be read rules nothing out.
            if _size(batch) in (size, 0) and not (begun and created and created < begun - _CLOCK_SKEW):
                yield Candidate(id=required_text(batch, "id"), certain=False)

    def _status(self, batch: str) -> BatchStatus:
        found = self.client.get(f"{_BATCHES}/{quote(batch)}")
        if required_text(found, "processing_status") != "ended":
            return BatchStatus(state="running")
        if not found.get("archived_at"):
            return BatchStatus(state="ended")
        gone = unanswered("expired", "The provider no longer keeps the results of this batch.")
        return BatchStatus(state="ended", answer=gone, archived=True)

    def _result_lines(self, batch: str) -> list[Json]:
        # Not the batch's `results_url`: the SDK would send the key to whatever host that names.
        path = f"{_BATCHES}/{quote(batch)}/results"
        return self._download(lambda: self.client.sdk.get(path, cast_to=httpx2.Response).content)

    def _result(self, line: Json) -> tuple[str, Answer | None]:
        id_, kind = text_at(line, "custom_id"), text_at(line, "result", "type")
        if kind == "succeeded":
            return id_, read_reply(dig(line, "result", "message"))
        if kind == "errored":
            return id_, self.client.fault(dig(line, "result", "error")).answer()
        return id_, {"expired": EXPIRED, "canceled": CANCELLED}.get(kind)

    def _ask(self, tools: Sequence[Any]) -> Answer | None:
        return read_reply(self.client.post("/v1/messages", self._params(tools)))

    def _count(self, tools: Sequence[Any]) -> int | None:
        return count_at(self.client.post("/v1/messages/count_tokens", self._input(tools)), "input_tokens")


def _size(batch: Json) -> int:
    counts = dig(batch, "request_counts")
    return sum(count_at(counts, state) or 0 for state in counts) if isinstance(counts, dict) else 0


def _moment(text: str) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
