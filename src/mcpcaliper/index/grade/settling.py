"""Holds the grader's verdict against the answers and the call log. What cannot be found there does not count."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from mcpcaliper.index.config import Question
from mcpcaliper.index.evidence import AXES, TOP_SCORE, Call, Mark, Mistake, Transcript
from mcpcaliper.index.grade.blinding import MASK
from mcpcaliper.index.grade.reply import Claim, RunVerdict

_NUMBER = re.compile(r"\d+(?:,\d{3}(?!\d))*(?:\.\d+)?")
_UNCHECKED = " [The deduction for accuracy is not counted: no checked source shows an error in this answer.]"


@dataclass(frozen=True, kw_only=True)
class Facts:
    question: Question
    runs: Sequence[Transcript]
    fresh: Sequence[Call]
    mask: Callable[[str], str]

    def mark(self, verdict: RunVerdict) -> Mark:
        run = next(run for run in self.runs if run.run == verdict.run)
        found = (self._mistake(claim, run) for claim in verdict.errors)
        mistakes = tuple({mistake.quote: mistake for mistake in found if mistake}.values())
        scores: dict[str, int | None] = {axis: getattr(verdict, axis) for axis in AXES}
        reason, refused = verdict.reason, verdict.refusal and not mistakes
        if refused:
            scores = {"accuracy": None, "grounding": None, "completeness": 0}
        elif verdict.accuracy not in (None, TOP_SCORE) and not mistakes:
            scores["accuracy"], reason = None, reason + _UNCHECKED
        fault: Literal["server", "model", "none"]
        if mistakes:
            fault = "server" if any(mistake.origin == "server" for mistake in mistakes) else "model"
        elif all(call.outcome == "not-sent" for call in run.calls):
            # It answered from memory or did not try, unless the grader too finds no tool for the question.
            fault = "server" if refused and verdict.fault == "server" else "model"
        elif all(score in (None, TOP_SCORE) for score in scores.values()):
            fault = "none"
        else:
            fault = "model" if verdict.fault == "model" else "server"
        return Mark(run=run.run, scores=scores, reason=reason, fault=fault, mistakes=mistakes)

    def _mistake(self, claim: Claim, run: Transcript) -> Mistake | None:
        quote = self._find(claim.quote, run.answer)
        if quote is None:
            return None
        logged = [call for each in self.runs for call in each.calls]
        sources = [
            ("The reference", self.question.reference or ""),
            *(("A logged result", text) for text in _replies(logged)),
            *(("A fresh call", text) for text in _replies(self.fresh)),
        ]
        for source, text in sources:
            if (evidence := self._find(claim.evidence, text)) is None:
                continue
            if _passage(evidence, quote) or _passage(quote, evidence):
                return None  # the source says what the answer says
            return Mistake(quote=quote, origin=self._origin(claim, quote, evidence, run), basis=f"{source}: {evidence}")
        return None

    def _origin(self, claim: Claim, quote: str, evidence: str, run: Transcript) -> Literal["server", "model"]:
        """The grader's word holds only where the log allows both."""
        log = "\n".join(_replies(run.calls))
        if not log:
            return "model"
        if _passage(quote, log) and not _passage(evidence, log):
            return "server"
        logged, given = _numbers(log), _numbers(self.question.text)
        wrong, right = _numbers(quote) - _numbers(evidence) - given, _numbers(evidence) - _numbers(quote) - given
        had_right = bool(_passage(evidence, log) or (right and right <= logged))
        if not wrong:
            return "model" if had_right and not _passage(quote, log) else claim.origin
        if wrong <= logged:
            return claim.origin if had_right else "server"
        # A wrong figure in other units is still the server's.
        rescaled = {_digits(number) for number in wrong} <= {_digits(number) for number in logged}
        return claim.origin if rescaled and not had_right else "model"

    def _find(self, words: str, text: str) -> str | None:
        """The passage of `text` that the grader, who saw it masked, quotes as `words`."""
        if MASK not in words:
            return _passage(words, text)
        if not _passage(words, self.mask(text)):
            return None
        pieces = words.strip().split(MASK)
        longest = max(pieces, key=len)
        whole = re.search(".{1,300}?".join(map(_loosely, pieces)), text) if pieces[0] and pieces[-1] else None
        return whole[0] if whole else _passage(longest, text)


def _replies(calls: Sequence[Call]) -> list[str]:
    return [call.result for call in calls if call.outcome == "reply"]


def _loosely(words: str) -> str:
    return r"\s+".join(map(re.escape, re.split(r"\s+", words)))


def _passage(words: str, text: str) -> str | None:
    """Spacing may differ. A part of a longer number is not that number."""
    if not any(character.isalnum() for character in words):
        return None
    words = words.strip()
    start = r"(?<!\d)(?<!\d\.)" if words[0].isdigit() else ""
    end = r"(?!\.?\d)" if words[-1].isdigit() else ""
    found = re.search(start + _loosely(words) + end, text)
    return found[0] if found else None


def _numbers(text: str) -> set[str]:
    plain = (number.replace(",", "") for number in _NUMBER.findall(text))
    return {(number.rstrip("0").rstrip(".") if "." in number else number).lstrip("0") for number in plain}


def _digits(number: str) -> str:
    return number.replace(".", "").strip("0")
