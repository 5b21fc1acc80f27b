"""One model's batches, each moved a step at a time. Every step ends in a state that is on disk."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Protocol

from mcpcaliper.llm.interface import (
    AccessError,
    Candidate,
    CutOffError,
    NoResultsError,
    NotTakenError,
    RejectedError,
    UnconfirmedError,
)
from mcpcaliper.llm.question import CONTROL
from mcpcaliper.model.answer import Answer
from mcpcaliper.model.clock import utc_now
from mcpcaliper.model.errors import InputError, UnfinishedError
from mcpcaliper.model.study import Submission
from mcpcaliper.store import batches
from mcpcaliper.store.answers import add_answer
from mcpcaliper.store.batches import Batch, State
from mcpcaliper.study.submission.lists import Cost, Lists
from mcpcaliper.study.submission.matching import CONTROL_KEY, match, request_id, withheld
from mcpcaliper.study.submission.plan import Plan, Wishes
from mcpcaliper.study.submission.recovery import TRIES, Search, back_off, patiently

_FAILED_POLLS = 10
_RESULTS_KEPT = timedelta(days=28)
_FORGOTTEN = Answer(verdict="no-answer", cause="missing", message="The provider no longer keeps the batch.")
_REJECTED = Answer(verdict="no-answer", cause="server-error", message="The batch failed as a whole.")


class Watcher(Protocol):
    def consent(self, plans: list[Plan]) -> None:
        """Raises `InputError` if the user does not agree."""

    def say(self, text: str) -> None: ...


@dataclass
class Sitting:
    """What the models of one command share."""

    lists: Lists
    wishes: Wishes
    watcher: Watcher
    spent: dict[str, Cost] = field(default_factory=dict)
    """By label, so that a batch that was not taken counts once."""


class Job:
    def __init__(self, sitting: Sitting, plan: Plan, submission: Submission) -> None:
        self.service, self.submission = plan.service, submission
        self.problems: list[str] = []
        self.denied = False
        """The key or the model is wrong."""
        self._sitting, self._store = sitting, sitting.lists.store
        self._search = Search(self._store, self.service)
        self._agreed, self._may_send = plan.batches > 0, True
        self._given_up: set[str] = set()
        self._may_resend = {batch.label for batch in self.awaited() if sitting.wishes.resend}
        self._seen_running: set[str] = set()
        self._failed_creates, self._failed_polls = Counter[str](), Counter[str]()
        self._room: int | None = None
        """How many batches the provider's queue holds, once it has turned one away."""

    def awaited(self) -> list[Batch]:
        """With those of earlier submissions, which are paid for."""
        return [*self._in("unconfirmed"), *self._in("created")]

    def sendable(self) -> list[Batch]:
        free = None if self._room is None else max(self._room - len(self._in("created")), 0)
        return self._queued()[:free]

    def send(self) -> None:
        for batch in self._in("unconfirmed"):
            self._recover(batch)
        while queue := self.sendable():
            try:
                self._agree()
                room = self._room
                for batch in queue:
                    self._create(batch)
                    if self._room != room:
                        break
            except (AccessError, UnfinishedError) as error:
                self._may_send = False
                self._note(error, "sending stopped")

    def collect(self) -> None:
        for batch in self._in("created"):
            try:
                self._poll(batch)
                self._failed_polls[batch.label] = 0
            except (AccessError, UnfinishedError) as error:
                # A wait of hours should outlast a few minutes without a network.
                self._failed_polls[batch.label] += 1
                passing = batch.label in self._seen_running and isinstance(error, UnfinishedError)
                if not passing or self._failed_polls[batch.label] >= _FAILED_POLLS:
                    self._given_up.add(batch.label)
                    self._note(error, f"batch {batch.remote_id} could not be collected")

    def _in(self, state: State) -> list[Batch]:
        unended = batches.open_batches(self._store, self.submission.provider, self.submission.model)
        return [batch for batch in unended if batch.state == state and batch.label not in self._given_up]

    def _queued(self) -> list[Batch]:
        return [batch for batch in self._in("queued") if self._may_send and batch.submission == self.submission.id]

    def _note(self, error: Exception, what: str) -> None:
        self.denied |= isinstance(error, AccessError)
        self.problems.append(f"{what}: {error}")

    def _say(self, text: str) -> None:
        self._sitting.watcher.say(f"{self.service.choice}: {text}")

    def _agree(self) -> None:
        """A command that set out only to collect has not asked yet."""
        if self._agreed:
            return
        queue = self._queued()
        cost = self._sitting.lists.cost([batches.sent_lists(self._store, batch) for batch in queue])
        try:
            self._sitting.watcher.consent([Plan(service=self.service, cost=cost, batches=len(queue))])
        except InputError:
            raise UnfinishedError("there is more to send, which needs a yes or --yes") from None
        self._agreed = True

    def _create(self, batch: Batch) -> None:
        store, sitting = self._store, self._sitting
        lists = batches.sent_lists(store, batch)
        spent = {**sitting.spent, batch.label: sitting.lists.cost([lists])}
        if excess := sitting.wishes.excess(sum(spent.values(), Cost())):
            raise UnfinishedError(f"with the next batch, {excess}")
        requests = [self.service.request(request_id(batch.label, CONTROL_KEY), CONTROL)]
        requests += (self.service.request(request_id(batch.label, each), sitting.lists.tools(each)) for each in lists)
        sitting.spent = spent
        sender = {"host": self.service.host, "versions": self.service.settings.get("versions")}
        batch = batches.update(store, batch, state="unconfirmed", planned_at=utc_now(), **sender)
        try:
            remote_id = self.service.create(batch.label, requests)
        except RejectedError as error:
            self._reject(batch, error.answer)
        except AccessError:
            batches.update(store, batch, state="queued")
            raise
        except NotTakenError as error:
            batches.update(store, batch, state="queued")
            self._failed_creates[batch.label] += 1
            back_off(error, self._failed_creates[batch.label])
        except UnconfirmedError as error:
            self._failed_creates[batch.label] += 1
            self._say(f"no confirmation, so looking for the batch ({error})")
            self._recover(batch, cut_off=isinstance(error, CutOffError))
            if batch.label in self._given_up or self._failed_creates[batch.label] >= TRIES - 1:
                raise
        else:
            batches.update(store, batch, state="created", remote_id=remote_id)
            self._say(f"created batch {remote_id}")

    def _recover(self, batch: Batch, *, cut_off: bool = False) -> None:
        try:
            found = self._search.locate(batch, cut_off=cut_off)
        except (AccessError, UnfinishedError) as error:
            if batch.label not in self._may_resend or isinstance(error, AccessError):
                self._given_up.add(batch.label)
                self.denied |= isinstance(error, AccessError)
                self.problems.append(
                    f"cannot tell whether the batch sent at {batch.planned_at} was created: {error}."
                    " Try again later, or add --resend and risk paying twice"
                )
                return
            found = "not-yet-known"
        if isinstance(found, Candidate):
            batches.update(self._store, batch, state="created", remote_id=found.id)
            self._say(f"found batch {found.id}")
        elif found == "never-made" or batch.label in self._may_resend:
            batches.update(self._store, batch, state="queued")
        self._may_resend.discard(batch.label)

    def _poll(self, batch: Batch) -> None:
        remote_id = batch.remote_id or ""
        try:
            status = patiently(lambda: self.service.status(remote_id))
        except AccessError as error:
            if not self._search.key_works(batch):
                raise
            self._write_off(batch, error)
            return
        if status.state == "running":
            self._seen_running.add(batch.label)
        elif status.state == "rejected":
            self._reject(batch, status.answer or _REJECTED)
        else:
            try:
                results = [] if status.archived else patiently(lambda: list(self.service.results(remote_id)))
            except NoResultsError as error:
                self._write_off(batch, error)
            else:
                self._end(batch, *match(batch.label, batches.sent_lists(self._store, batch), results, status.answer))

    def _write_off(self, batch: Batch, error: AccessError | NoResultsError) -> None:
        """The batch or its results are not there. While it is young, a wrong key or a passing fault is more likely."""
        if batch.label in self._may_resend:
            self._may_resend.remove(batch.label)
            batches.queue_anew(self._store, batch, utc_now())
        elif datetime.now(UTC) - datetime.fromisoformat(batch.planned_at) > _RESULTS_KEPT:
            self._end(batch, *match(batch.label, batches.sent_lists(self._store, batch), (), _FORGOTTEN))
        else:
            raise type(error)(f"{error} If the batch was deleted, --resend sends it again")

    def _end(self, batch: Batch, control: Answer, found: Mapping[str, Answer]) -> None:
        passed = control.verdict == "accepted"
        with self._store.transaction():
            if batch.role == "control" and passed:
                self._halve(batch)
            elif batch.role == "control":
                found = dict.fromkeys(batches.lists_of(self._store, batch), withheld(control))
            self._record(batch, found)
            batches.update(self._store, batch, state="collected" if passed else "spoiled")
        if not passed and batch.submission == self.submission.id:
            fault = "failed, so the settings are at fault" if control.cause in (None, "settings") else "got no answer"
            self.problems.append(
                f"the known-good list {fault}; no server is blamed: {control.message or control.cause}"
            )

    def _reject(self, batch: Batch, answer: Answer) -> None:
        if answer.cause == "rate-limit" and (others := sum(other.id != batch.id for other in self._in("created"))):
            self._room = others  # our own batches fill the queue, which no split would mend
            batches.queue_anew(self._store, batch, utc_now())
            self._say(f"the provider's queue is full, so a batch waits for its turn ({answer.message})")
            return
        if batch.role == "control":
            self._end(batch, answer, {})
            return
        lists = batches.lists_of(self._store, batch)
        with self._store.transaction():
            batches.update(self._store, batch, state="rejected")
            if batch.role == "whole":
                # If the settings are the cause, splitting would take 2n batches and blame every server.
                batches.add_batch(self._store, batch.submission, "control", lists, utc_now())
            elif len(lists) > 1:
                self._halve(batch)
            else:
                self._record(batch, {lists[0]: answer})
        if batch.role == "whole":
            self._say(f"a whole batch was rejected, so looking for the cause ({answer.message})")

    def _halve(self, batch: Batch) -> None:
        lists = batches.lists_of(self._store, batch)
        middle = len(lists) // 2
        for half in filter(None, (lists[:middle], lists[middle:])):
            batches.add_batch(self._store, batch.submission, "part", half, utc_now())

    def _record(self, batch: Batch, found: Mapping[str, Answer]) -> None:
        now = utc_now()
        for list_, answer in found.items():
            add_answer(self._store, batch.submission, list_, batch.id, now, answer)
