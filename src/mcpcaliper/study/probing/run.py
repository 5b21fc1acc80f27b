"""The probe stage: start, resume or leave alone the runs of a study's last draw."""

import asyncio
import contextlib
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from importlib import import_module

from mcpcaliper.model.clock import utc_now
from mcpcaliper.model.errors import UnfinishedError
from mcpcaliper.model.study import Run
from mcpcaliper.model.vocabulary import Outcome
from mcpcaliper.probe.descriptors import PER_REMOTE, room_for
from mcpcaliper.store import runs
from mcpcaliper.store.database import Store
from mcpcaliper.store.draws import get_draw
from mcpcaliper.study.probing.coordinator import Coordinator, Watcher, lost
from mcpcaliper.study.probing.engine import Engine, LocalEngine
from mcpcaliper.study.probing.plan import CONCURRENCY, ProbePlan, manifest_of, overruled, sitting_of
from mcpcaliper.study.probing.work import Pass, last_runs, passes_for

_SPARE_THREADS = 16


@dataclass(frozen=True, kw_only=True)
class Tally:
    """How a run came out. `placeholders` is its second arm, which is never added to it."""

    run: Run
    drawn: int
    outcomes: dict[Outcome, int]
    lower_bound: bool
    placeholders: "Tally | None" = None


class _Unwatched:
    def say(self, text: str) -> None:
        pass

    def progress(self, done: int, total: int) -> None:
        pass


def probe_draw(
    store: Store,
    plan: ProbePlan,
    *,
    consent: Callable[[Sequence[Pass]], None] | None = None,
    watcher: Watcher | None = None,
) -> Run:
    """Returns the finished plain run. Raises `UnfinishedError` if it had to stop; calling again resumes.

    `consent` sees the passes that would launch something before anything is written, and refuses by raising.
    """
    watcher = watcher or _Unwatched()
    passes = passes_for(store, plan)
    if passes[0].run and overruled(plan.options, passes[0].plan.options):
        watcher.say(f"Run {passes[0].run.id} keeps the settings that it began with. For others, add --again.")
    if consent and (launching := [work for work in passes if work.launches]):
        consent(launching)
    _close_books(store, watcher, retried={work.run.id for work in passes if work.run and plan.retry_lost})
    return asyncio.run(_work_through(store, passes, watcher))[0]


def tally(store: Store, run: Run) -> Tally:
    draw = get_draw(store, run.draw)
    last = last_runs(store, run.draw)
    second = last.get("placeholders") if run == last.get("plain") else None
    return Tally(
        run=run,
        drawn=draw.size,
        outcomes=runs.count_outcomes(store, run),
        lower_bound=bool(draw.manifest.get("lower_bound")),
        placeholders=tally(store, second) if second else None,
    )


def _close_books(store: Store, watcher: Watcher, retried: set[int]) -> None:
    """We hold the study's lock, so whatever is still in flight belongs to a process that has died."""
    evidence = "the run was killed, or could not write, while this was in flight"
    for run in runs.all_runs(store):
        if orphans := runs.in_flight(store, run):
            with store.transaction():
                for position, number, when in orphans:
                    name = runs.next_attempt(store, run, position)[1].name
                    runs.complete(store, run.id, position, number, lost(name, when, evidence))
            fate = "tried again" if run.id in retried else "recorded as lost"
            watcher.say(f"Run {run.id} had {len(orphans):,} in flight when it ended; they are {fate}.")


async def _work_through(store: Store, passes: Sequence[Pass], watcher: Watcher) -> list[Run]:
    plan = passes[0].plan
    wanted = plan.pace.concurrency or CONCURRENCY
    # Look-ups block a thread each, and waiting for a thread would count against the server's time.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(wanted + _SPARE_THREADS))
    engine: Engine
    if plan.cluster and any(work.launches for work in passes):
        from mcpcaliper.study.probing.cluster import ClusterEngine

        engine = ClusterEngine(plan.cluster, tls=plan.cluster_tls)
    else:
        engine = LocalEngine(room_for(wanted, PER_REMOTE))
        if engine.capacity < wanted:
            watcher.say(f"The limit on open files allows {engine.capacity} at once. Raise it with `ulimit -n`.")
        if any(work.survey.counts["contact"] for work in passes):
            for module in ("mcpcaliper.probe.remote", "anyio._backends._asyncio"):  # or the first servers pay for it
                with contextlib.suppress(ImportError):
                    import_module(module)
    async with engine:
        return [await _sit(store, work, engine, watcher) for work in passes]


async def _sit(store: Store, work: Pass, engine: Engine, watcher: Watcher) -> Run:
    if work.run is None:
        run = runs.add_run(store, work.draw.id, work.arm, utc_now(), manifest_of(work.plan, work.sandbox))
    else:
        run = runs.add_sitting(store, work.run, sitting_of(work.plan)) if work.size else work.run
    if work.size:
        coordinator = Coordinator(store, replace(work, run=run), run, engine, watcher)
        with _on_signals(coordinator.interrupt) as received:
            reason = await coordinator.work()
        if reason:
            done = sum(runs.count_outcomes(store, run).values())
            raise UnfinishedError(
                f"run {run.id} stopped at {done:,} of {work.draw.size:,}: {reason}.\nWhat was stored is kept."
                " Run `study probe` again to go on, with --retry-lost to repeat what failed on our side"
            ) from (KeyboardInterrupt() if signal.SIGINT in received else None)
    return run if run.finished_at else runs.finish_run(store, run, utc_now())


@contextlib.contextmanager
def _on_signals(handle: Callable[[], None]) -> Iterator[list[int]]:
    loop = asyncio.get_running_loop()
    received: list[int] = []

    def receive(number: int, _frame: object) -> None:
        received.append(number)
        loop.call_soon_threadsafe(handle)

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                before = signal.signal(number, receive)
                stack.callback(signal.signal, number, before)
        yield received
