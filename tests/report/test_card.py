"""What a person sees. `UPDATE_SNAPSHOTS=1` rewrites the files in snapshots/."""

from dataclasses import replace

import click
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from mcpcaliper.checks.catalog import RULES
from mcpcaliper.checks.result import ScanResult, ToolCost
from mcpcaliper.model.finding import Finding
from mcpcaliper.report.card import render


def show(*reports, width=80, color=False, verbosity=0, fail_on="error", **options):
    return render(
        ScanResult(servers=tuple(reports), fail_on=fail_on), width=width, color=color, verbosity=verbosity, **options
    )


def finding(rule=None, severity="error", **fields):
    facts = {"message": "is wrong", "fix": "Put it right.", **fields}
    return Finding(rule=(rule or RULES[0]).id, category="schema", severity=severity, **facts)


@pytest.fixture
def faulty(listed):
    schema = {"type": "object", "properties": {"q": {"$ref": "#/$defs/Query"}}}
    tools = [{"name": f"find_{n}", "description": "Find a note.", "inputSchema": schema} for n in range(5)]
    return listed("날씨-서버", tools=(*tools, {"name": "bare", "inputSchema": {"type": "object"}}))


@pytest.mark.parametrize(
    ("name", "servers", "options"),
    [
        ("healthy", "healthy", {}),
        ("healthy-narrow", "healthy", {"width": 40}),
        ("faulty", "faulty", {}),
        ("faulty-verbose", "faulty", {"verbosity": 1}),
        ("failed", "failed", {}),
        ("failed-verbose", "failed", {"verbosity": 1}),
        ("several", "healthy failed", {}),
        ("folder", "healthy faulty failed", {"summary": True}),
        ("folder-narrow", "healthy faulty failed", {"summary": True, "width": 40}),
    ],
)
def test_snapshot(listed, failed, faulty, assert_snapshot, name, servers, options):
    reports = [{"healthy": listed(), "faulty": faulty, "failed": failed()}[key] for key in servers.split()]
    assert_snapshot(name, show(*reports, **options))


@pytest.mark.parametrize(
    ("severity", "fail_on", "headline"),
    [
        ("error", "error", "FAIL  notes · 1 error"),
        ("warning", "error", "PASS  notes · no errors · 1 warning"),
        ("warning", "warning", "FAIL  notes · no errors · 1 warning · --fail-on warning"),
        ("error", None, "PASS  notes · 1 error · --fail-on never"),
    ],
)
def test_the_verdict_comes_first_and_follows_the_threshold(listed, severity, fail_on, headline):
    report = replace(listed(), findings=(finding(severity=severity),))
    assert show(report, fail_on=fail_on).splitlines()[0] == headline


def test_a_healthy_card_fits_a_screen_however_many_notes_it_has(listed):
    report = replace(listed(), findings=tuple(finding(rule, "note") for rule in RULES))
    assert len(show(report).splitlines()) < 24
    assert "more notes" in show(report)
    assert all(rule.id in show(report, verbosity=1) for rule in RULES)


def test_different_faults_get_a_few_examples_and_all_with_v(listed):
    report = replace(listed(), findings=tuple(finding(tool=f"t{n}", message=f"fault {n}") for n in range(7)))
    assert (show(report).count(": fault "), show(report, verbosity=1).count(": fault ")) == (3, 7)
    assert "and 4 more (-v)" in show(report)


def test_many_servers_get_cards_only_when_asked(listed):
    reports = [listed(f"server-{n}") for n in range(9)]
    assert [show(*reports[:8]).count("Offers"), show(*reports).count("Offers")] == [8, 0]
    assert show(*reports, verbosity=1).count("Offers") == 9


def test_colour_adds_nothing_but_colour(faulty):
    coloured = show(faulty, color=True)
    assert "\x1b[31m" in coloured
    assert click.unstyle(coloured).split() == show(faulty).split()


def test_an_inexact_count_says_so(listed):
    report = listed()
    report = replace(report, tokens=replace(report.tokens, exact=False))
    assert "approximate" in show(report)
    assert f"about {report.tokens.shipped} shipped" in show(report, summary=True)


@pytest.fixture
def filled_with(listed, failed):
    """Makes reports with the same text wherever a server or a file can put any."""
    healthy, dead = listed(), failed()

    def filled_with(text):
        facts = {"name": text, "address": text, "measured_at": text}
        info = {"name": text, "version": text}
        snapshot = replace(healthy.attempt.snapshot, server_info=info, protocol_version=text, capabilities={text: 1})
        where = {"tool": text, "pointer": text, "message": text}
        return (
            replace(
                healthy,
                attempt=replace(healthy.attempt, snapshot=snapshot, timings={text: 1.0}, **facts),
                findings=(finding(**where), finding(severity="note", **where)),
                tokens=replace(healthy.tokens, dearest=(ToolCost(name=text, tokens=9, parts={text: 9}),)),
            ),
            replace(dead, attempt=replace(dead.attempt, evidence=text, advice=text, output_tail=(text,), **facts)),
        )

    return filled_with


PIECES = [
    "word",
    " ",
    "`",
    "날씨",
    "🙂",
    "e\u0301",
    "\x1b[2J",
    "\n",
    "\x9b",
    "\u202e",
    "\ud800",
    "\U000e0041",
    "x" * 30,
]


@settings(derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.integers(20, 100), st.booleans(), st.booleans())
def test_any_text_stays_inert_and_inside_the_width(filled_with, text, width, verbosity, summary):
    for line in show(*filled_with(text), width=width, verbosity=verbosity, summary=summary).split("\n"):
        assert line.isprintable()
        assert cell_len(line) <= width


@pytest.mark.parametrize("unit", ["a", "날 ", "\x1b", "\u0301"])
def test_megabytes_of_text_are_clipped(filled_with, unit):
    assert len(show(*filled_with(unit * 5_000_000))) < 20_000
