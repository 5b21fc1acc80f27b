"""Two sets of servers compared. A server that was not measured is never one that lost its tools."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from mcpcaliper.checks.tokens import TokenCounter
from mcpcaliper.contract.diff import diff_snapshots
from mcpcaliper.contract.result import DiffResult, ServerDiff
from mcpcaliper.model.attempt import Attempt
from mcpcaliper.model.change import Change
from mcpcaliper.model.hashes import contract_of
from mcpcaliper.model.jsontext import compact
from mcpcaliper.model.snapshot import Snapshot
from mcpcaliper.model.vocabulary import ChangeClass, Tokenizer


def compare(
    old: Sequence[Attempt],
    new: Sequence[Attempt],
    labels: tuple[str, str],
    *,
    allowed: Iterable[ChangeClass] = (),
    tokenizer: Tokenizer = "cl100k_base",
    approval: bool = False,
) -> DiffResult:
    """Servers are paired by name, and one on each side always.

    With `approval`, `old` is a lock: a server that it lacks is a risk, and one that was not asked about is a notice.
    """
    if len(old) == len(new) == 1:
        old = [replace(old[0], name=new[0].name)]
    before = {attempt.name: attempt for attempt in old if not attempt.disabled}
    servers = [_one(before.get(now.name), now, tokenizer, approval) for now in new if not now.disabled]
    asked = {attempt.name for attempt in new if approval or not attempt.disabled}
    absent = [name for name in before if name not in asked]
    if not approval:
        servers += [_whole_server(name, "breaking", "server-removed", "the server is gone") for name in absent]
    return DiffResult(
        old=labels[0],
        new=labels[1],
        servers=tuple(servers),
        allowed=frozenset(allowed),
        encoding=tokenizer,
        notices=(f"in the lock, but not checked: {', '.join(absent)}",) if approval and absent else (),
    )


def _one(old: Attempt | None, new: Attempt, tokenizer: Tokenizer, approval: bool) -> ServerDiff:
    if new.snapshot is None:
        return ServerDiff(name=new.name, unmeasured=new)
    if old is None:
        if approval:
            return _whole_server(new.name, "risk", "server-not-approved", "the server is not in the lock")
        return _whole_server(new.name, "additive", "server-added", "the server is new")
    if old.snapshot is None:
        return ServerDiff(name=new.name, unmeasured=old)
    texts = [compact(contract_of(snapshot)["tools"]) for snapshot in (old.snapshot, new.snapshot)]
    counter = TokenCounter(tokenizer, only=texts)
    return ServerDiff(
        name=new.name,
        changes=diff_snapshots(new.name, old.snapshot, new.snapshot),
        unmeasured=_without_prompts(new, old.snapshot) or _without_prompts(old, new.snapshot),
        tokens=(counter.count(texts[0]), counter.count(texts[1])),
    )


def _without_prompts(attempt: Attempt, other: Snapshot) -> Attempt | None:
    """A live server whose prompts failed to list has not shown that they are unchanged."""
    snapshot = attempt.snapshot
    if snapshot is None or snapshot.transport == "file" or snapshot.prompts is not None or not other.prompts:
        return None
    cause = next((seen.sample for seen in attempt.deviations if seen.kind == "list-failed"), "prompts/list failed")
    advice = "Its tools were compared, but its prompts could not be."
    return replace(attempt, outcome="protocol-error", evidence=cause, advice=advice, snapshot=None)


def _whole_server(name: str, class_: ChangeClass, kind: str, message: str) -> ServerDiff:
    return ServerDiff(name=name, changes=(Change(server=name, class_=class_, kind=kind, message=message),))
