"""What is left to do in a study: which runs, which members, and what that would install, run and contact."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from mcpcaliper.model.confinement import Grants
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.secrets import Redactor
from mcpcaliper.model.study import Arm, Draw, Member, Run
from mcpcaliper.model.target import HttpTarget, PackageTarget, RegistryTarget, StdioTarget, Target, UnmeasuredTarget
from mcpcaliper.store import runs
from mcpcaliper.store.database import Store
from mcpcaliper.store.draws import all_draws
from mcpcaliper.study.members import target_of
from mcpcaliper.study.probing.places import Place, place_of
from mcpcaliper.study.probing.plan import ProbePlan, as_recorded

Action = Literal["install", "run", "contact", "read"]

_EXAMPLES = 5
_LANDMARKS = 8
_NEVER_RESOLVE = (".invalid", ".test", ".example")  # RFC 6761


class Job(NamedTuple):
    position: int
    number: int
    target: Target
    place: Place | None


@dataclass
class Survey:
    """Counts and first few of what a pass will do."""

    counts: Counter[Action] = field(default_factory=Counter)
    examples: dict[Action, list[str]] = field(default_factory=dict)
    landmarks: dict[str, Place] = field(default_factory=dict)
    """Some hosts by domain. If not one of them can be reached, the fault is probably here."""

    def add(self, job: Job) -> None:
        action = action_of(job.target)
        self.counts[action] += 1
        if self.counts[action] <= _EXAMPLES:
            self.examples.setdefault(action, []).append(Redactor.for_target(job.target).text(job.target.address))
        self.add_landmark(job.place)

    def add_landmark(self, place: Place | None) -> None:
        if place and len(self.landmarks) < _LANDMARKS and not (place.private or place.name.endswith(_NEVER_RESOLVE)):
            self.landmarks.setdefault(place.domain, place)


@dataclass(frozen=True, kw_only=True)
class Pass:
    """The work on one run. `run` is `None` until the user has agreed to a new one."""

    draw: Draw
    arm: Arm
    run: Run | None
    plan: ProbePlan
    survey: Survey = field(default_factory=Survey)
    sandbox: Mapping[str, Any] | None = None

    @property
    def size(self) -> int:
        return self.survey.counts.total()

    @property
    def launches(self) -> int:
        return self.size - self.survey.counts["read"]

    def jobs(self, store: Store) -> Iterator[Job]:
        for position, number, member in runs.pending(
            store, self.draw.id, self.run.id if self.run else None, ours_too=self.plan.retry_lost
        ):
            job = self.job(position, number, member)
            if number == 1 or not (isinstance(job.target, UnmeasuredTarget) and job.target.outcome == "skipped"):
                yield job

    def job(self, position: int, number: int, member: Member) -> Job:
        target = target_of(member)
        if self.arm == "placeholders":
            if isinstance(target, PackageTarget):
                target = replace(target, grants=Grants(placeholders=True))
            else:
                target = UnmeasuredTarget(name=member.name, outcome="skipped", evidence="placeholders are for packages")
        return Job(position, number, target, place_of(target))


def action_of(target: Target) -> Action:
    if isinstance(target, PackageTarget | RegistryTarget):
        return "install"
    return "run" if isinstance(target, StdioTarget) else "contact" if isinstance(target, HttpTarget) else "read"


def last_runs(store: Store, draw: int) -> dict[Arm, Run]:
    """The draw's last plain run, and the run with placeholders that followed it."""
    last: dict[Arm, Run] = {}
    for run in runs.all_runs(store):
        if run.draw == draw:
            last = {"plain": run} if run.arm == "plain" else {**last, run.arm: run}
    return last


def passes_for(store: Store, plan: ProbePlan) -> list[Pass]:
    """The plain pass, then any with placeholders. Writes nothing. Raises `InputError`, as for want of a sandbox."""
    draws = all_draws(store)
    if not draws:
        raise InputError(f"{store.folder} has no draw yet. Make one with `mcpcaliper study draw`")
    last = {} if plan.again else last_runs(store, draws[-1].id)
    if "plain" in last:  # the two arms are compared, so they share their settings
        plan = as_recorded(plan, last["plain"])
    arms: list[Arm] = ["plain"]
    if plan.placeholders or ("placeholders" in last and not last["placeholders"].finished_at):
        if plan.options.unconfined:
            raise InputError("--placeholder-credentials needs the sandbox, and this run has --no-sandbox")
        arms.append("placeholders")
    return [_surveyed(store, Pass(draw=draws[-1], arm=arm, run=last.get(arm), plan=plan)) for arm in arms]


def _surveyed(store: Store, work: Pass) -> Pass:
    if work.run and work.run.finished_at and not work.plan.retry_lost:
        return work
    for url in work.plan.known_live:
        work.survey.add_landmark(place_of(HttpTarget(name="", url=url)))
    for job in work.jobs(store):
        work.survey.add(job)
    if not work.survey.counts["install"]:
        return work
    if work.plan.cluster:  # each worker tries its own sandbox, and each attempt records it
        return work
    from mcpcaliper.probe.confined import verified_sandbox

    sandbox = verified_sandbox(work.plan.options.limits, work.plan.options.unconfined)
    return replace(work, sandbox=sandbox.profile(Grants(placeholders=work.arm == "placeholders")))
