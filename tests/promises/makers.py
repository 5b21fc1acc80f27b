"""A small study and a small index, made in the working folder by the real commands against loopback stand-ins.

Their servers are chosen so that few fields stay empty: an empty one shows nothing of its shape.
"""

import contextlib
import json
import os
import sys
from pathlib import Path
from unittest import mock

from tests.support.feed import feed
from tests.support.github import github
from tests.support.index_models import answerer, grader
from tests.support.index_servers import QUESTIONS, index_server, tool
from tests.support.providers import stand_in, stand_ins
from tests.support.registry import row, serve_registry, server_json
from tests.support.submitting import MODELS, by_name

AGREED = ("--yes", "--allow-private")
CRASHING = (sys.executable, "-c", "raise SystemExit('It is broken.')")
_UNPACED = ("--host-interval", "0")
_ABOUT = "Official statistics of Freedonia."
_INDEX = """\
title = "Freedonian data servers"
place = "Loopback"
operator = "The test suite"

[sources]
registry = "{registry}"
github = {{ api = "{github}", terms = ["freedonia"] }}
feeds = ["{feed}", "{registry}/no-feed"]

[filter]
terms = ["freedonia"]

[models]
classify = {{ model = "compatible:classify", base_url = "{models}" }}
answer = {{ model = "compatible:answer", base_url = "{models}" }}
grade = {{ model = "compatible:grade", base_url = "{models}" }}

[schedule]
answers = 2
gradings = 2

[[category]]
name = "statistics"
terms = ["statistics"]
questions = [{questions}]

[servers."org.test/alder"]
operator = true
"""


def _remote(name, url, **fields):
    return server_json(name, description=_ABOUT, remotes=[{"type": "streamable-http", "url": url}], **fields)


@contextlib.contextmanager
def providers():
    with stand_ins() as apis, mock.patch.dict(os.environ, apis.env):
        yield apis


def cut_off_census(run, **how):
    with serve_registry(row(server_json(f"org.test/server-{number}")) for number in range(101)) as registry:
        run("study census", "cut-off", "--registry", registry.url, "--max-pages", "1", **how)


def make_study(run, folder="study"):
    """Two censuses, three runs between which a server changes, and the last run put to three providers."""
    with contextlib.ExitStack() as stack:
        names = ("org.test/alder", "org.test/birch", "org.test/cedar", "org.other/dogwood", "org.other/elm")
        servers = [stack.enter_context(index_server("correct", name)) for name in names]
        moving, _, misnamed, disliked, closed = servers
        moving.tools += [tool("first"), tool("second")]
        misnamed.tools = [tool("look up!"), tool("look_up_more")]
        disliked.tools = [tool("disliked", read_only=False, description="Erases a record.")]
        closed.status = 401
        rows = [row(_remote(server.name, server.url)) for server in servers]
        registry = stack.enter_context(serve_registry([*rows, row(server_json("org.test/idea"))]))
        source = ("--registry", registry.url)

        run("study census", folder, *source)
        registry.publish(server_json("org.test/later"))
        registry.publish(server_json("org.test/idea", "2.0.0"))
        run("study census", folder, *source)
        run("study draw", folder, "--frame", "remote", "--n", "all", "--seed", "1", "--exclude", "template")
        run("study probe", folder, *source, *AGREED, *_UNPACED)
        moving.tools.pop()
        run("study probe", folder, "--again", *source, *AGREED, *_UNPACED)
        moving.tools.pop()
        run("study run", folder, *source, *AGREED, *_UNPACED)

        apis = stack.enter_context(providers())
        apis["anthropic"].refuse = by_name(disliked="tools.0: this tool is not welcome")
        apis["openai"].fate = by_name(disliked="too-long")
        run("study submit", folder, "--model", *MODELS.values(), "--dry-run")
        run("study submit", folder, "--model", *MODELS.values(), "--yes")


@contextlib.contextmanager
def index_world():
    """Writes index.toml. Its sources, servers and models answer until the block ends."""

    def classifier(seen):
        return json.dumps({"category": "statistics", "data_provider": True, "why": "It gives official figures."})

    with contextlib.ExitStack() as stack:
        servers = {kind: stack.enter_context(index_server(kind)) for kind in ("stale", "correct", "empty")}
        stale, correct, empty = (server.url for server in servers.values())
        hub, api = stack.enter_context(github()), stack.enter_context(stand_in("compatible"))
        hub.add("grower/birch", description=f"MCP server. {_ABOUT}", licence="MIT", readme="# Birch")
        hub.add("grower/elm", description="MCP server for Freedonia.", readme="# Elm")
        # An image is the one kind of package that is not looked up anywhere.
        image = {"registryType": "oci", "identifier": "grower/birch:1.0.0", "transport": {"type": "stdio"}}
        linked = {"repository": {"url": "https://github.com/grower/birch"}, "packages": [image]}
        entries = [
            _remote("org.test/alder", stale),
            _remote("org.test/birch", correct, **linked),
            server_json("org.test/jokes", description="Tells jokes."),
        ]
        api.chat = lambda seen: {"classify": classifier, "answer": answerer, "grade": grader}[seen.model](seen)
        text = _INDEX.format(
            registry=stack.enter_context(serve_registry(map(row, entries))).url,
            github=hub.url,
            feed=stack.enter_context(feed([{"name": "cedar", "description": _ABOUT, "endpoint": empty}])),
            models=f"{api.url}/v1",
            questions=", ".join(f'{{ text = "{one.text}", reference = "{one.reference}" }}' for one in QUESTIONS),
        )
        Path("index.toml").write_text(text, encoding="utf-8")
        yield servers


def make_index(run, servers):
    """Two surveys, between which a server closes, and the graded contest of the first."""
    run("index run", "index.toml", "-v", *AGREED)
    servers["empty"].status = 401
    run("index run", "index.toml", "--again", "--until", "measure", *AGREED)
    run("index run", "index.toml", *AGREED)
