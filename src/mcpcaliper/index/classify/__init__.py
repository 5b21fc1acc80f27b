"""The classify stage: a category and a data-provider flag for each server, pinned in a file."""

import asyncio
import hashlib
from collections import Counter
from dataclasses import dataclass, replace

from mcpcaliper.index.classify.labelling import Keywords, prompt_for, read_reply, text_hash
from mcpcaliper.index.classify.pins import Pin, Pins, read_bytes
from mcpcaliper.index.journal import DECIDED, ENRICHED, LABELS, Kind
from mcpcaliper.index.listings import Label, Listing
from mcpcaliper.index.paid import PaidModel, open_model, plan_line
from mcpcaliper.index.stage import Stage, Work
from mcpcaliper.llm.interface import RejectedError
from mcpcaliper.model.hashes import sha256

_AT_ONCE = 4


@dataclass(frozen=True)
class _Applied:
    digest: str


_APPLIED = Kind("labels-applied", _Applied)
_ASKED = Kind("label-asked", Label)
"""What came of asking the model in this round, a fallback to keywords included."""


def is_outdated(work: Work) -> bool:
    """Whether the file of labels differs from the one that this round's labels were taken from."""
    digest = hashlib.sha256(read_bytes(work.config.labels)).hexdigest()
    return _APPLIED.get(work.store, work.round.id, "") != _Applied(digest)


def _plan(work: Work) -> list[str]:
    setting = work.config.models.classify
    wanted = _to_ask(work, _listings(work))
    return [plan_line(work, setting, len(wanted))] if setting and wanted else []


def _run(work: Work) -> str:
    listings = _listings(work)
    keywords = Keywords(work.config)
    if (wanted := _to_ask(work, listings)) and work.config.models.classify:
        with open_model(work, work.config.models.classify) as model:
            asyncio.run(_ask_all(work, model, keywords, wanted))

    # Read only now, since a person may have edited the file while the model worked.
    pins = Pins(work.config, listings)
    labels, changes = {}, {}
    for listing in listings:
        old = pins.of(listing)
        new = _settle(work, keywords, listing, old)
        labels[listing.id] = new.label
        if new != old:
            changes[listing] = new
    pins.save(changes)
    with work.store.transaction():
        LABELS.clear(work.store, work.round.id)
        for key, label in labels.items():
            LABELS.put(work.store, work.round.id, key, label)
        _APPLIED.put(work.store, work.round.id, "", _Applied(pins.digest))
    by = Counter(label.by for label in labels.values())
    return f"{by['model']:,} model-labelled, {by['keywords']:,} by keywords, {by['person']:,} by a person"


def _listings(work: Work) -> list[Listing]:
    dropped = {key for key, decision in DECIDED.items(work.store, work.round.id) if decision.verdict == "drop"}
    listings = (listing for key, listing in ENRICHED.items(work.store, work.round.id) if key not in dropped)
    return sorted(listings, key=lambda listing: listing.name)


def _holds(work: Work, listing: Listing, pin: Pin) -> bool:
    """Keywords cost nothing, so their label holds only until they or a model say otherwise."""
    return pin.label.by == "person" or (_is_models(work, pin) and pin.text == text_hash(listing))


def _is_models(work: Work, pin: Pin) -> bool:
    """And for a category that the index still has."""
    return pin.label.by == "model" and pin.label.category in (None, *(each.name for each in work.config.categories))


def _settle(work: Work, keywords: Keywords, listing: Listing, old: Pin | None) -> Pin:
    text = text_hash(listing)
    if old and _holds(work, listing, old):
        if old.text not in (None, text):
            work.say(f"{listing.name} has changed its text since a person labelled it. That label stays.")
        return replace(old, id=listing.id, text=text, is_marked=True)
    asked = _asked(work, listing)
    if asked and asked.by != "model" and old and _is_models(work, old):
        return replace(old, id=listing.id)  # with the old text's hash, so the next survey asks again
    label = asked or keywords.label(listing)
    if old and old.text == text and replace(label, labelled_at=old.label.labelled_at) == old.label:
        label = old.label
    return Pin(label=label, id=listing.id, text=text)


def _to_ask(work: Work, listings: list[Listing]) -> list[Listing]:
    pins = Pins(work.config, listings)
    if work.config.models.classify is None:
        return []
    return [
        each for each in listings if not (((pin := pins.of(each)) and _holds(work, each, pin)) or _asked(work, each))
    ]


def _asked(work: Work, listing: Listing) -> Label | None:
    return _ASKED.get(work.store, work.round.id, _key(work, listing))


def _key(work: Work, listing: Listing) -> str:
    return sha256([text_hash(listing), repr(work.config.categories), repr(work.config.models.classify)])


async def _ask_all(work: Work, model: PaidModel, keywords: Keywords, listings: list[Listing]) -> None:
    waiting = iter(listings)
    done = 0

    async def ask_in_turn() -> None:
        nonlocal done
        for listing in waiting:
            _ASKED.put(work.store, work.round.id, _key(work, listing), await _ask(work, model, keywords, listing))
            done += 1
            work.progress(done, len(listings))

    await asyncio.gather(*(ask_in_turn() for _ in range(_AT_ONCE)))


async def _ask(work: Work, model: PaidModel, keywords: Keywords, listing: Listing) -> Label:
    try:
        reply = await model.send("classify", prompt_for(work.config, listing))
    except RejectedError:
        return keywords.instead(listing, "the model's provider refused the request")
    label = read_reply(work.config, reply.text, model.name)
    return label or keywords.instead(listing, "the model's reply was malformed")


STAGE = Stage(_plan, _run)
