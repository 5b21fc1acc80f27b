"""`index run`, from its sources to its site."""

import contextlib
import json

from stress_cases.tools import tools
from tests.support.feed import feed
from tests.support.github import github
from tests.support.index_models import answerer, grader
from tests.support.index_servers import QUESTIONS, Server, tool
from tests.support.providers import stand_in
from tests.support.providers.serving import serving
from tests.support.registry import row, serve_registry, server_json

KINDS = ("correct", "stale")
CONFIG = """
title = "Freedonian data servers"
[sources]
registry = "{registry}"
github = {{ api = "{github}", terms = ["freedonia"] }}
feeds = ["{feed}"]
[filter]
terms = ["freedonia"]
[models]
classify = {{ model = "compatible:classify", base_url = "{models}" }}
answer = {{ model = "compatible:answer", base_url = "{models}" }}
grade = {{ model = "compatible:grade", base_url = "{models}" }}
[[category]]
name = "statistics"
terms = ["statistics"]
questions = [{questions}]
[[category]]
name = "maps"
terms = ["maps"]
"""


def _classifier(seen):
    category = "statistics" if "Official figures" in seen.user else "maps"
    return json.dumps({"category": category, "data_provider": True, "why": "So its description says."})


@contextlib.contextmanager
def _world(kept, others):
    """Yields the config. Every server is live and has a repository, and every fifth is questioned."""
    servers = [
        Server(KINDS[number % 2], f"freedonia-{number}", [tool("look_up"), *tools(7, number * 7)])
        for number in range(kept)
    ]
    with contextlib.ExitStack() as stack:
        root = stack.enter_context(serving(lambda request: servers[int(request.path[1:])].handle(request)))
        hub, api = stack.enter_context(github()), stack.enter_context(stand_in("compatible"))
        api.chat = lambda seen: {"classify": _classifier, "answer": answerer, "grade": grader}[seen.model](seen)
        rows = [row(server_json(f"org.other/jokes-{number}", description="Tells jokes.")) for number in range(others)]
        entries = []
        for number, server in enumerate(servers):
            about = f"MCP server. {'Charts' if number % 5 else 'Official figures'} of Freedonia, part {number}."
            slug, url = f"grower-{number}/{server.name}", f"{root}/{number}"
            hub.add(slug, description=about, licence="MIT", readme=f"# {server.name}\n\n" + f"{about}\n" * 50)
            links = {"remotes": [{"type": "streamable-http", "url": url}]}
            links["repository"] = {"url": f"https://github.com/{slug}"}
            rows.append(row(server_json(f"org.test/{server.name}", description=about, **links)))
            if number % 4 == 0:
                entries.append({"name": server.name, "description": about, "endpoint": url})
        yield CONFIG.format(
            registry=stack.enter_context(serve_registry(rows)).url,
            github=hub.url,
            feed=stack.enter_context(feed(entries)),
            models=f"{api.url}/v1",
            questions=", ".join(f'{{ text = "{one.text}", reference = "{one.reference}" }}' for one in QUESTIONS),
        )


def whole(bench, scale):
    kept = 100 * scale
    size, run = f"{kept:,} kept, {kept // 5} asked", ["index", "run", "--yes", "--allow-private", "--format=json"]

    def all_listed(document):
        return [server["outcome"] for server in document["servers"]] == ["listed"] * kept

    def all_ranked(document):
        return all_listed(document) and sum(bool(server["rank"]) for server in document["servers"]) == kept // 5

    with _world(kept, others=5 * kept) as config:
        (bench.path / "index.toml").write_text(config, encoding="utf-8")
        bench.run("index run, to measure", size, [*run, "--until=measure"], all_listed)
        bench.run("index run, to rank", size, [*run, "--until=rank"], all_ranked)
        bench.run(
            "index run, the site",
            size,
            run,
            lambda document: all_ranked(document) and len(list(bench.path.glob("index-site/servers/*/*.html"))) == kept,
        )
