"""One server's answers, each beside what we predicted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mcpcaliper.checks.providers import agreement
from mcpcaliper.llm.question import as_published
from mcpcaliper.model.answer import DatedAnswer
from mcpcaliper.model.hashes import sha256
from mcpcaliper.model.study import Result, Submission
from mcpcaliper.model.vocabulary import ProviderVerdict
from mcpcaliper.store.answers import answer_at
from mcpcaliper.store.database import Store
from mcpcaliper.store.runs import load_snapshot
from mcpcaliper.study.judged import judged


@dataclass(frozen=True)
class SentList:
    """What was sent of a snapshot."""

    snapshot_sha256: str
    tools: Sequence[Any]

    @cached_property
    def sha256(self) -> str:
        return sha256(self.tools)


@dataclass(frozen=True, kw_only=True)
class Answered:
    submission: Submission
    dated: DatedAnswer
    sent: SentList
    predicted: ProviderVerdict
    predicted_rules: Mapping[str, ProviderVerdict]
    rules: tuple[str, ...]
    """Those behind a refusal. `basis` says how we know."""
    basis: agreement.Basis | None

    @property
    def disagreement(self) -> agreement.Disagreement | None:
        return agreement.disagreement(self.predicted, self.dated.answer.verdict)

    @cached_property
    def call(self) -> agreement.CallOutcome | None:
        """`None` unless the list was accepted."""
        answer = self.dated.answer
        return agreement.call_outcome(self.sent.tools, answer.calls) if answer.verdict == "accepted" else None


def sent_list(store: Store, snapshot_sha256: str) -> SentList:
    return SentList(snapshot_sha256, as_published(load_snapshot(store, snapshot_sha256).tools))


def answered(store: Store, submissions: Sequence[Submission], result: Result) -> Iterator[Answered]:
    """For each of the submissions that this server's list was part of."""
    found = [(each, dated) for each in submissions if (dated := answer_at(store, each, result.position))]
    if not (found and result.snapshot_sha256 and (ours := judged(store, result))):
        return
    sent = sent_list(store, result.snapshot_sha256)
    for submission, dated in found:
        provider, answer = submission.provider, dated.answer
        broken = ours.provider_rules.get(provider, {})
        refused = answer.verdict == "refused"
        rules, basis = agreement.attribute(provider, answer.message, broken) if refused else ((), None)
        yield Answered(
            submission=submission,
            dated=dated,
            sent=sent,
            predicted=ours.providers.get(provider, "may-refuse"),
            predicted_rules=broken,
            rules=rules,
            basis=basis,
        )
