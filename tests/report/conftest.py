"""Attempts that stand for what the probe gives."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

from mcpcaliper.checks.assess import assess
from mcpcaliper.model.attempt import Attempt, States
from mcpcaliper.model.snapshot import Snapshot

WHEN = "2026-01-31T12:00:00Z"


def _tool(name, description, **hints):
    text = {"type": "string", "description": "The words to look for, in any order."}
    schema = {"type": "object", "properties": {"text": text}, "required": ["text"]}
    return {"name": name, "title": name, "description": description, "inputSchema": schema, "annotations": hints}


TOOLS = (
    _tool("find_notes", "Find notes. The newest come first, twenty at a time.", readOnlyHint=True),
    _tool("add_note", "Add a note.", readOnlyHint=False, destructiveHint=False, openWorldHint=False),
    _tool("delete_notes", "Delete every note that matches.", readOnlyHint=False, destructiveHint=True),
)


@pytest.fixture
def listed():
    """Makes the report of a server that gave its tools. Keywords are fields of the snapshot."""

    def listed(name="notes", deviations=(), **fields):
        snapshot = Snapshot(
            tools=TOOLS,
            prompts=(),
            instructions="Search before you add a note.",
            transport="stdio",
            protocol_version="2025-11-25",
            server_info={"name": "notes-server", "version": "1.4.0"},
            capabilities={"tools": {}, "prompts": {}},
        )
        attempt = Attempt(
            name=name,
            measured_at=WHEN,
            outcome="listed",
            evidence="listed its tools",
            liveness="live",
            states=States("yes", "yes", "yes"),
            address="node notes.js",
            snapshot=replace(snapshot, **fields),
            deviations=deviations,
            timings={"connect": 0.31, "list": 0.02},
        )
        return assess(attempt)

    return listed


@pytest.fixture
def failed():
    """Makes the report of a server that did not start. Keywords are fields of the attempt."""

    def failed(**fields):
        attempt = Attempt(
            name="chat",
            measured_at=WHEN,
            outcome="needs-credentials",
            evidence="Please set the CHAT_TOKEN environment variable",
            advice="CHAT_TOKEN is set in your shell, but servers get a minimal environment: add `--env CHAT_TOKEN`",
            states=States(transport="no"),
            address="node chat.js",
            output_tail=("Starting chat server", "Please set the CHAT_TOKEN environment variable"),
        )
        return assess(replace(attempt, **fields))

    return failed


@pytest.fixture
def assert_snapshot():
    """Compares a text with its file in snapshots/, which `UPDATE_SNAPSHOTS=1` rewrites."""

    def assert_snapshot(name, text):
        path = Path(__file__).parent / "snapshots" / f"{name}.txt"
        if os.environ.get("UPDATE_SNAPSHOTS"):
            path.write_text(text, encoding="utf-8")
        assert text == path.read_text(encoding="utf-8")

    return assert_snapshot
