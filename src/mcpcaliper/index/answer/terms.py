"""What is settled before the first answer: the rules, and who takes part."""

from dataclasses import dataclass, replace
from typing import Any

from mcpcaliper.index.config import ModelSetting
from mcpcaliper.index.evidence import Entrant, Terms
from mcpcaliper.index.journal import ENRICHED, ENTRANTS, LABELS, MEASURED, TERMS, TRANSCRIPTS, Kind
from mcpcaliper.index.stage import Work
from mcpcaliper.model.clock import utc_now

SCALE = {
    "accuracy": (
        "The main fact is wrong or out of date.",
        "The main fact is right, and a lesser one is wrong.",
        "No stated fact is contradicted by a source that was checked.",
    ),
    "grounding": (
        "The main fact is not in the logged output.",
        "The main fact is in the logged output, and others are not.",
        "Every stated fact is in the logged output.",
    ),
    "completeness": (
        "The user got nothing that was asked for, however well that is explained.",
        "The user got part of what was asked for.",
        "The user got all that was asked for.",
    ),
}


@dataclass(frozen=True, kw_only=True)
class Offer:
    """A server's list as the models are shown it, kept so that a resumed conversation is the same one."""

    tools: tuple[dict[str, Any], ...]
    allowed: tuple[str, ...]
    server_info: dict[str, Any]


OFFERS = Kind("offer", Offer)


def terms_of(work: Work, setting: ModelSetting) -> Terms:
    """The stored terms. Those of a contest without entrants, and a model that never answered, bind nobody."""
    store, round_, config = work.store, work.round.id, work.config
    if (terms := TERMS.get(store, round_, "")) and any(ENTRANTS.values(store, round_)):
        answered = any(not transcript.failure for transcript in TRANSCRIPTS.values(store, round_))
        return terms if answered else replace(terms, answer_model=str(setting.choice))
    return Terms(
        fixed_at=utc_now(),
        questions={category.name: category.questions for category in config.categories if category.questions},
        scale=SCALE,
        answer_model=str(setting.choice),
        answers=config.schedule.answers,
        gradings=config.schedule.gradings,
        caps=config.caps,
    )


def entrants_of(work: Work, terms: Terms) -> list[Entrant]:
    """Those who have entered, and those whom the survey admits."""
    store, survey = work.store, work.round.survey
    entrants = {entrant.server: entrant for entrant in ENTRANTS.values(store, work.round.id)}
    for server, measured in MEASURED.items(store, survey):
        if server in entrants or measured.outcome != "listed" or measured.endpoint is None:
            continue
        label, listing = LABELS.get(store, survey, server), ENRICHED.get(store, survey, server)
        if listing and label and label.category and label.category in terms.questions:
            entrants[server] = Entrant(
                server=server,
                name=listing.name,
                former_names=listing.former_names,
                category=label.category,
                endpoint=measured.endpoint,
            )
    return [entrants[server] for server in sorted(entrants)]
