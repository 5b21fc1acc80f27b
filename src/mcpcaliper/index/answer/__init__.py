"""The answer stage: a small model answers each question several times, with one server's tools alone."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

from mcpcaliper.index.answer import asking
from mcpcaliper.index.answer.terms import OFFERS, Offer, entrants_of, terms_of
from mcpcaliper.index.calling import Caller, UnreachedError, allowed_tools, callable_tools
from mcpcaliper.index.config import ModelSetting
from mcpcaliper.index.evidence import Entrant, Terms, Transcript, Unranked
from mcpcaliper.index.journal import ENTRANTS, TERMS, TRANSCRIPTS
from mcpcaliper.index.paid import PaidModel, open_model, plan_line
from mcpcaliper.index.rankings import is_void
from mcpcaliper.index.stage import Stage, Work
from mcpcaliper.index.talking import (
    SPOILT,
    ModelFailedError,
    Spoilt,
    conversation_key,
    dialect,
    for_each_server,
    host_of,
)
from mcpcaliper.model.clock import utc_now
from mcpcaliper.model.errors import InputError
from mcpcaliper.proxy.rewrite import Rewritten
from mcpcaliper.proxy.rewrite.names import most


@dataclass(frozen=True)
class _Contest:
    work: Work
    setting: ModelSetting
    terms: Terms

    def open_runs(self, entrant: Entrant) -> list[tuple[int, int]]:
        """The questions and runs that are still to be answered."""
        store, round_ = self.work.store, self.work.round.id
        offer = OFFERS.get(store, round_, entrant.server)
        if offer and not offer.tools and offer.allowed == allowed_tools(self.work, entrant):
            return []
        slots = product(range(len(self.terms.questions[entrant.category])), range(self.terms.answers))
        return [slot for slot in slots if self._is_open(entrant, *slot)]

    def _is_open(self, entrant: Entrant, question: int, run: int) -> bool:
        store, round_ = self.work.store, self.work.round.id
        transcript = TRANSCRIPTS.get(store, round_, f"{entrant.server}/{question}/{run}")
        if transcript is None or not transcript.failure:
            return transcript is None
        return SPOILT.get(store, round_, self._key(entrant, question, run)) is None

    def _key(self, entrant: Entrant, question: int, run: int) -> str:
        return conversation_key(self.setting, "answer", entrant.server, question, run)

    async def question(self, model: PaidModel, entrant: Entrant, caller: Caller) -> None:
        store, round_ = self.work.store, self.work.round.id
        runs = self.open_runs(entrant)
        try:
            offer = OFFERS.get(store, round_, entrant.server)
            if not (offer and offer.tools):
                entrant, offer = await self._enter(entrant, caller)
            if not offer.tools:
                return
            tools = asking.tools_for(offer, self.setting)
            for question, run in runs:
                await self._answer(model, entrant, caller, tools, question, run)
        except UnreachedError as error:
            left_out = Unranked(code="round-unmeasured", basis=str(error))
            ENTRANTS.put(store, round_, entrant.server, replace(entrant, left_out=left_out))

    async def _enter(self, entrant: Entrant, caller: Caller) -> tuple[Entrant, Offer]:
        snapshot, allowed = await caller.listing(), allowed_tools(self.work, entrant)
        permitted = callable_tools(snapshot.tools, allowed)
        tools = permitted[: most("tool-count", dialect(self.setting))]
        left_out = None
        if not snapshot.tools:
            left_out = Unranked(code="no-tools", basis="Its list of tools is empty.")
        elif not tools:
            basis = f"No tool is marked read-only, of {len(snapshot.tools):,} listed."
            left_out = Unranked(code="no-read-only-tools", basis=basis)
        offered = tuple(tool["name"] for tool in tools)
        entrant = replace(entrant, offered=offered, over_limit=len(permitted) - len(tools), left_out=left_out)
        offer = Offer(tools=tuple(tools), allowed=allowed, server_info=snapshot.server_info)
        ENTRANTS.put(self.work.store, self.work.round.id, entrant.server, entrant)
        OFFERS.put(self.work.store, self.work.round.id, entrant.server, offer)
        return entrant, offer

    async def _answer(
        self, model: PaidModel, entrant: Entrant, caller: Caller, tools: list[Rewritten], question: int, run: int
    ) -> None:
        store, round_, key = self.work.store, self.work.round.id, self._key(entrant, question, run)
        text, most_calls = self.terms.questions[entrant.category][question].text, self.terms.caps.calls
        conversation = asking.begin(
            self.work, model, self.setting, caller, tools, key=key, question=text, most_calls=most_calls
        )
        answer, failure = "", None
        try:
            answer = await asking.answer(conversation)
        except ModelFailedError as error:
            failure = str(error)
            SPOILT.put(store, round_, key, Spoilt())
        transcript = Transcript(
            server=entrant.server,
            question=question,
            run=run,
            model=self.terms.answer_model,
            answered_at=utc_now(),
            calls=tuple(conversation.calls),
            answer=answer,
            failure=failure,
        )
        if entrant.left_out:  # it is reached again
            ENTRANTS.put(store, round_, entrant.server, replace(entrant, left_out=None))
        TRANSCRIPTS.put(store, round_, f"{entrant.server}/{question}/{run}", transcript)


def is_outdated(work: Work) -> bool:
    """Whether new settings give a server another chance, or a void contest has servers that were not reached."""
    if (setting := work.config.models.answer) is None:
        return False
    contest = _Contest(work, setting, terms_of(work, setting))
    if contest.terms.answer_model != str(setting.choice):
        return False  # it answers from the next round on
    is_retried = is_void(work.store, work.round.id)
    return any(
        contest.open_runs(entrant)
        for entrant in ENTRANTS.values(work.store, work.round.id)
        if is_retried or not (entrant.left_out and entrant.left_out.code == "round-unmeasured")
    )


def _prepare(work: Work) -> tuple[_Contest, list[Entrant], list[Entrant]]:
    """With all entrants, and those that have answers to give."""
    if (setting := work.config.models.answer) is None:
        raise InputError(
            f'Answering needs a model. Set answer = "PROVIDER:MODEL" under [models] in {work.config.path}.'
        )
    contest = _Contest(work, setting, terms_of(work, setting))
    entrants = entrants_of(work, contest.terms)
    due = [entrant for entrant in entrants if contest.open_runs(entrant)]
    if due and contest.terms.answer_model != str(setting.choice):
        raise InputError(
            f"This round was begun with {contest.terms.answer_model}, and all its servers must face the same model. "
            f"Name it again in {work.config.path}, or begin a new round for {setting.choice} with "
            "`index answer --again`."
        )
    return contest, entrants, due


def _plan(work: Work) -> list[str]:
    contest, _, due = _prepare(work)
    if not due:
        return []
    answers, calls = sum(len(contest.open_runs(entrant)) for entrant in due), contest.terms.caps.calls
    hosts = ", ".join(sorted({host_of(entrant) for entrant in due}))
    return [
        f"Make up to {answers * calls:,} tool calls to {hosts}",
        plan_line(work, contest.setting, answers * (calls + 1)),
    ]


def _run(work: Work) -> str:
    store, round_ = work.store, work.round.id
    contest, entrants, due = _prepare(work)
    TERMS.put(store, round_, "", contest.terms)
    for entrant in entrants:
        ENTRANTS.put(store, round_, entrant.server, entrant)
    if due:
        with open_model(work, contest.setting) as model:
            asyncio.run(for_each_server(work, due, contest.terms.caps, partial(contest.question, model)))
    failed = [bool(transcript.failure) for transcript in TRANSCRIPTS.values(store, round_)]
    entered = list(ENTRANTS.values(store, round_))
    left_out = sum(bool(entrant.left_out) for entrant in entered)
    summary = (
        f"Servers: {len(entrants) - left_out:,} questioned, {left_out:,} left out. "
        f"Answers: {failed.count(False):,} given, {failed.count(True):,} spoilt by the model."
    )
    if cut := [entrant.over_limit for entrant in entered if entrant.over_limit]:
        summary += f" Tools not offered, past the provider's limit: {sum(cut):,}, at {len(cut):,} of the servers."
    return summary


STAGE = Stage(_plan, _run)
