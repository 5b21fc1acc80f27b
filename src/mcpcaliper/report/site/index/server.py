"""A server's page in an index: all the evidence for its place, and its report card."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from mcpcaliper.checks.assess import assess
from mcpcaliper.index.config import Question
from mcpcaliper.index.evidence import AXES, TOP_SCORE, Grading, Transcript
from mcpcaliper.index.view import ServerView
from mcpcaliper.model.study import Result, Run
from mcpcaliper.report.site.index.context import IndexSite
from mcpcaliper.report.site.pages import UndatedError
from mcpcaliper.report.site.server import history_values
from mcpcaliper.report.site.server_view import view_of
from mcpcaliper.store.runs import all_runs, results, whole_attempt

Probe = tuple[Run, Result]


@dataclass(frozen=True)
class Asked:
    number: int
    question: Question | None
    transcripts: list[Transcript]
    gradings: list[Grading]


def probes_of(site: IndexSite) -> dict[str, Probe]:
    """By server id: the attempt that its measurement was made from."""
    wanted = {
        (server.measurement.run, server.measurement.position): server.id
        for server in site.view.servers
        if server.measurement
    }
    run_ids = {run for run, _ in wanted}
    return {
        wanted[run.id, result.position]: (run, result)
        for run in all_runs(site.store)
        if run.id in run_ids
        for result in results(site.store, run)
        if (run.id, result.position) in wanted
    }


def write_servers(site: IndexSite, probes: Mapping[str, Probe], progress: Callable[[], None]) -> None:
    for server in site.view.servers:
        try:
            site.write(
                site.page_of(server),
                "server.html",
                server=server,
                asked=_asked(site, server),
                axes=AXES,
                top_score=TOP_SCORE,
                as_json=lambda value: json.dumps(value, ensure_ascii=False),
                **_report(site, server, probes.get(server.id)),
            )
        except UndatedError as error:
            raise UndatedError(f"{server.name[:200]}: {error}") from None
        progress()


def _asked(site: IndexSite, server: ServerView) -> list[Asked]:
    transcripts = site.mask(site.view.transcripts(server.id))
    gradings = site.mask(site.view.gradings(server.id))
    # Its label may have been corrected since it was asked.
    entry, terms = server.entrant or server.standing, site.view.terms
    questions = dict(enumerate(terms.questions.get(entry.category, ()))) if entry and terms else {}
    return [
        Asked(
            number + 1,
            questions.get(number),
            [each for each in transcripts if each.question == number],
            [each for each in gradings if each.question == number],
        )
        for number in sorted({each.question for each in transcripts} | {each.question for each in gradings})
    ]


def _report(site: IndexSite, server: ServerView, probe: Probe | None) -> dict[str, Any]:
    if probe is None or server.measurement is None:
        return {"card": None}
    run, result = probe
    attempt = replace(
        site.mask(result.attempt),
        name=server.name,
        # The measurement knows better: a guessed address that fails is not a dead server.
        liveness="unverified" if site.status(server) == "guessed-address-failed" else server.measurement.liveness,
        snapshot=whole_attempt(site.store, result).snapshot,
    )
    return {"card": view_of(assess(attempt)), **history_values(site.store, run, result)}
