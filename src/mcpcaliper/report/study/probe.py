"""What a probing run will do, and how it came out."""

from collections.abc import Iterator, Sequence
from typing import Any

from mcpcaliper.model.text import plural
from mcpcaliper.model.vocabulary import OUR_OUTCOMES
from mcpcaliper.report.layout import Column, Page, Span, clip
from mcpcaliper.study.probing.run import Tally
from mcpcaliper.study.probing.work import Action, Pass

_EXAMPLE_WIDTH = 200


def consent_lines(passes: Sequence[Pass]) -> Iterator[str]:
    for work in passes:
        options, counts = work.plan.options, work.survey.counts
        arm = " with placeholder credentials" if work.arm == "placeholders" else ""
        where = " on the cluster's workers" if work.plan.cluster else ""
        yield (f"Going on with run {work.run.id}" if work.run else "A new run") + f"{arm}{where} will:"
        confinement = "with NO sandbox and all your rights" if options.unconfined else "in the sandbox"
        private = "private addresses included" if options.allow_private else "refusing private addresses"
        headings: dict[Action, str] = {
            "install": f"install and run {plural(counts['install'], 'package')}, {confinement}",
            "run": f"run {plural(counts['run'], 'command')}, with all your rights",
            "contact": f"contact {plural(counts['contact'], 'remote server')}, {private}",
        }
        for action, heading in headings.items():
            if examples := work.survey.examples.get(action):
                yield f"  {heading}"
                # A command is shown whole, since its end may be what matters.
                yield from (f"    {text if action == 'run' else clip(text, _EXAMPLE_WIDTH)}" for text in examples)
                if more := counts[action] - len(examples):
                    yield f"    and {more:,} more"


def probe_document(tally: Tally) -> dict[str, Any]:
    return {"format": 1, **_arm(tally), "placeholders": tally.placeholders and _arm(tally.placeholders)}


def _arm(tally: Tally) -> dict[str, Any]:
    run = tally.run
    return {
        "run": run.id,
        "draw": run.draw,
        "arm": run.arm,
        "started_at": run.started_at,
        "finished_at": run.finished_at,
        "drawn": tally.drawn,
        "lower_bound": tally.lower_bound,
        "outcomes": tally.outcomes,
        "manifest": run.manifest,
    }


def probe_text(tally: Tally, width: int, *, color: bool) -> str:
    page = Page(width, color=color)
    for arm in filter(None, (tally, tally.placeholders)):
        run = arm.run
        title = f"Run {run.id}" + (", packages with placeholder credentials" if run.arm == "placeholders" else "")
        ended = f"finished {run.finished_at}" if run.finished_at else "not finished"
        page.facts([Span(title, "strong"), f"{arm.drawn:,} drawn", ended])
        page.blank()
        for label, ours in (("Servers", False), ("Our side", True)):
            rows = [[name, f"{count:,}"] for name, count in arm.outcomes.items() if (name in OUR_OUTCOMES) == ours]
            if rows:
                page.table([Column(""), Column("", right=True)], rows, label)
        page.blank()
    if tally.lower_bound:
        page.paragraph("The census was cut off, so the frame is a lower bound.")
    if again := sum(count for name, count in tally.outcomes.items() if name in OUR_OUTCOMES - {"skipped"}):
        page.paragraph(f"{plural(again, 'attempt')} failed on our side. `study probe --retry-lost` repeats them.")
    page.paragraph("`study stats` gives the rates and their intervals.")
    return page.text()
