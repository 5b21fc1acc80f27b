"""The grade stage: a strong model, blind to the server's name, scores all the runs of each question, several times."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from mcpcaliper.index.answer.terms import OFFERS
from mcpcaliper.index.calling import Caller, UnreachedError, not_sent
from mcpcaliper.index.config import ModelSetting
from mcpcaliper.index.evidence import Call, Entrant, Grading, Terms, Transcript
from mcpcaliper.index.grade.blinding import blinder_for
from mcpcaliper.index.grade.prompt import CALL_TOOL, Dossier, system_prompt
from mcpcaliper.index.grade.reply import SCHEMA, MalformedError, Verdict, read_verdict
from mcpcaliper.index.grade.settling import Facts
from mcpcaliper.index.journal import ENRICHED, ENTRANTS, GRADINGS, TERMS, TRANSCRIPTS
from mcpcaliper.index.paid import PaidModel, open_model, plan_line
from mcpcaliper.index.stage import Stage, Work
from mcpcaliper.index.talking import (
    SPOILT,
    Conversation,
    ModelFailedError,
    Spoilt,
    conversation_key,
    for_each_server,
    host_of,
)
from mcpcaliper.model.answer import ToolCall
from mcpcaliper.model.clock import utc_now
from mcpcaliper.model.errors import InputError
from mcpcaliper.proxy.rewrite.forms import TEXT

_OUTPUT_TOKENS = 4000
_UNREACHED = "The server could not be asked just now. Do not hold that against it."


@dataclass(frozen=True, kw_only=True)
class _Task:
    question: int
    repeat: int
    runs: list[int]
    key: str


@dataclass(frozen=True)
class _Jury:
    work: Work
    setting: ModelSetting
    terms: Terms

    def tasks(self, entrant: Entrant) -> Iterator[_Task]:
        """Another model grades everyone again, and an answer that came late has its question graded again."""
        store, round_, server = self.work.store, self.work.round.id, entrant.server
        for question in range(len(self.terms.questions[entrant.category])):
            runs = [run.run for run in self._answers(entrant, question)]
            for repeat in range(self.terms.gradings if runs else 0):
                key = conversation_key(self.setting, "grade", server, question, repeat, runs)
                old = GRADINGS.get(store, round_, f"{server}/{question}/{repeat}")
                task = _Task(question=question, repeat=repeat, runs=runs, key=key)
                if not (old and self._settles(old, task)):
                    yield task

    def _settles(self, old: Grading, task: _Task) -> bool:
        if old.model != str(self.setting.choice):
            return False
        if old.failure:
            return SPOILT.get(self.work.store, self.work.round.id, task.key) is not None
        return [mark.run for mark in old.marks] == task.runs

    def _answers(self, entrant: Entrant, question: int) -> list[Transcript]:
        keys = (f"{entrant.server}/{question}/{run}" for run in range(self.terms.answers))
        runs = (TRANSCRIPTS.get(self.work.store, self.work.round.id, key) for key in keys)
        return [run for run in runs if run and not run.failure]

    async def judge(self, model: PaidModel, entrant: Entrant, caller: Caller) -> None:
        store, round_ = self.work.store, self.work.round
        offer, listing = (
            OFFERS.get(store, round_.id, entrant.server),
            ENRICHED.get(store, round_.survey, entrant.server),
        )
        assert offer, "a server is offered before it answers"
        dossier = Dossier(blinder_for(self.work.config, self.terms, entrant, listing, offer.server_info), offer)
        for task in self.tasks(entrant):
            grading = await self._grade(model, entrant, caller, dossier, task)
            if grading.failure:
                SPOILT.put(store, round_.id, task.key, Spoilt())
            GRADINGS.put(store, round_.id, f"{entrant.server}/{task.question}/{task.repeat}", grading)

    async def _grade(
        self, model: PaidModel, entrant: Entrant, caller: Caller, dossier: Dossier, task: _Task
    ) -> Grading:
        question, runs = self.terms.questions[entrant.category][task.question], self._answers(entrant, task.question)
        conversation = Conversation(
            work=self.work,
            model=model,
            key=task.key,
            system=system_prompt(self.terms),
            turns=[dossier.case(self.terms, entrant.category, question, runs)],
            max_output_tokens=self.setting.max_output_tokens or _OUTPUT_TOKENS,
            tools=[CALL_TOOL],
            most_calls=self.terms.caps.grader_calls,
            call=partial(_fresh_call, caller, dossier),
            show=dossier.result,
            reply_schema=SCHEMA,
        )
        verdict, failure = None, None
        try:
            verdict = await _verdict(conversation, task.runs)
        except ModelFailedError as error:
            failure = str(error)
        grading = Grading(
            server=entrant.server,
            question=task.question,
            repeat=task.repeat,
            model=str(self.setting.choice),
            graded_at=utc_now(),
            calls=tuple(conversation.calls),
            failure=failure,
        )
        if verdict is None:
            return grading
        facts = Facts(question=question, runs=runs, fresh=grading.calls, mask=dossier.blinder.text)
        return replace(
            grading,
            marks=tuple(facts.mark(each) for each in sorted(verdict.runs, key=lambda each: each.run)),
            differences=verdict.differences,
            off_category=verdict.off_category,
            needs_key=verdict.needs_key,
        )


async def _fresh_call(caller: Caller, dossier: Dossier, asked: ToolCall) -> Call:
    given = asked.arguments if asked.name == CALL_TOOL["name"] and isinstance(asked.arguments, dict) else {}
    name, arguments = str(given.get("tool", asked.name)), TEXT.restore(given.get("arguments") or {})
    if not given or (real := dossier.real_call(name, arguments)) is None:
        return not_sent(name, asked.arguments, "use call_tool, with a tool that the data lists.")
    try:
        return await caller.call(*real)
    except UnreachedError:
        return Call(tool=real[0], arguments=real[1], outcome="our-fault", result=_UNREACHED, called_at=utc_now())


async def _verdict(conversation: Conversation, runs: list[int]) -> Verdict:
    try:
        return read_verdict(await conversation.until_words(), runs)
    except MalformedError as error:
        repaired = await conversation.words(f"That reply cannot be used ({error}). Reply again, with the JSON alone.")
    try:
        return read_verdict(repaired, runs)
    except MalformedError as error:
        raise ModelFailedError(f"The grader's reply was malformed twice ({error}).") from None


def _prepare(work: Work) -> tuple[_Jury, list[Entrant]]:
    """With the entrants that have answers to grade."""
    if (setting := work.config.models.grade) is None:
        raise InputError(f'Grading needs a model. Set grade = "PROVIDER:MODEL" under [models] in {work.config.path}.')
    if (terms := TERMS.get(work.store, work.round.id, "")) is None:
        raise InputError("There are no answers to grade in this round. Run the answer stage first.")
    jury, entrants = _Jury(work, setting, terms), ENTRANTS.values(work.store, work.round.id)
    return jury, [entrant for entrant in entrants if not entrant.left_out and any(jury.tasks(entrant))]


def is_outdated(work: Work) -> bool:
    """Whether new settings give a spoilt grading another chance. Marks that stand are not redone unasked."""
    if (setting := work.config.models.grade) is None:
        return False
    graders = {grading.model for grading in GRADINGS.values(work.store, work.round.id) if not grading.failure}
    return graders <= {str(setting.choice)} and bool(_prepare(work)[1])


def _plan(work: Work) -> list[str]:
    jury, due = _prepare(work)
    if not due:
        return []
    gradings, calls = sum(1 for entrant in due for _ in jury.tasks(entrant)), jury.terms.caps.grader_calls
    hosts = ", ".join(sorted({host_of(entrant) for entrant in due}))
    fresh = [f"Make up to {gradings * calls:,} tool calls to {hosts}"] if calls else []
    return [*fresh, plan_line(work, jury.setting, gradings * (calls + 2))]


def _run(work: Work) -> str:
    jury, due = _prepare(work)
    if due:
        with open_model(work, jury.setting) as model:
            asyncio.run(for_each_server(work, due, jury.terms.caps, partial(jury.judge, model)))
    failed = [bool(grading.failure) for grading in GRADINGS.values(work.store, work.round.id)]
    return f"Gradings: {failed.count(False):,} made, {failed.count(True):,} spoilt by the model."


STAGE = Stage(_plan, _run)
