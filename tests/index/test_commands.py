import contextlib
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from mcpcaliper.cli.main import main
from mcpcaliper.index.config_file import load_config
from mcpcaliper.index.stages import CONTEST, STAGES, SURVEY
from mcpcaliper.index.view import read_index
from mcpcaliper.store.database import open_study
from mcpcaliper.store.rounds import all_rounds, set_finished
from tests.support.index_models import either
from tests.support.index_servers import QUESTIONS, index_server
from tests.support.providers import stand_in
from tests.support.registry import row, serve_registry, server_json

CONFIG = """
title = "Freedonia"
sources.registry = "{registry}"
filter.terms = ["freedonia"]
schedule = {{ answers = 1, gradings = 1 }}
category = [
  {{ name = "figures", terms = ["figures"], questions = [{{ text = "{0.text}", reference = "{0.reference}" }}] }},
]
"""


@dataclass
class Index:
    path: Path
    registry: object
    api: object
    capsys: object
    said: str = field(default="", init=False)

    def text(self, command, *options, code=0):
        assert main(["index", command, str(self.path), "--allow-private", *options]) == code
        out, self.said = self.capsys.readouterr()
        return out

    def json(self, command="run", *options, code=0):
        return json.loads(self.text(command, "--yes", "--format", "json", *options, code=code))

    def ran(self, command="run", *options, code=0):
        return tuple(step["stage"] for step in self.json(command, *options, code=code)["stages"])

    def add(self, line):
        self.path.write_text(self.path.read_text() + line + "\n")

    def add_models(self, more=""):
        for role in ("answer", "grade"):
            self.add(f'models.{role} = {{ model = "compatible:m", base_url = "{self.api.url}/v1"{more} }}')

    def wait(self, days):
        def earlier(moment):
            return (datetime.fromisoformat(moment) - timedelta(days)).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

        with open_study(self.path.parent / "index-study", "write") as store:
            for one in [*all_rounds(store, "survey"), *all_rounds(store, "contest")]:
                set_finished(store, one, {stage: earlier(at) for stage, at in one.finished.items()})
                store.db.execute("UPDATE rounds SET started_at = ? WHERE id = ?", (earlier(one.started_at), one.id))


@pytest.fixture
def index(tmp_path, capsys):
    with contextlib.ExitStack() as stack:
        rows = [row(server_json("org.example/elsewhere", description="Figures of Sylvania."))]
        for kind in ("correct", "stale", "empty"):
            remotes = [{"type": "streamable-http", "url": stack.enter_context(index_server(kind)).url}]
            rows.append(row(server_json(f"org.example/{kind}", description="Figures of Freedonia.", remotes=remotes)))
        registry, api = stack.enter_context(serve_registry(rows)), stack.enter_context(stand_in("compatible"))
        api.chat = either
        (tmp_path / "index.toml").write_text(CONFIG.format(QUESTIONS[0], registry=registry.url))
        yield Index(tmp_path / "index.toml", registry, api, capsys)


def test_nothing_is_contacted_without_consent_or_in_a_dry_run(index):
    planned = index.json("run", "--dry-run")["stages"]
    assert [step["stage"] for step in planned] == [*SURVEY, "site"]
    assert "127.0.0.1" in planned[0]["plan"][0]
    assert list(index.path.parent.iterdir()) == [index.path]
    index.text("run", code=2)
    assert "--yes" in index.said
    assert index.registry.requests == []


def test_consent_is_asked_again_when_the_servers_hosts_are_known(index):
    index.ran("run", "--until", "classify")
    index.text("run", code=2)
    assert "The measure stage will" in index.said


def test_each_stage_runs_alone_after_the_one_before(index):
    index.add_models()
    for stage, following in zip(STAGES, (*STAGES[2:], None, None), strict=True):
        assert index.ran(stage) == (stage,)
        if following and following != "site":
            index.text(following, "--yes", code=2)
            assert "has not finished" in index.said
    assert index.ran() == ()
    assert index.ran("classify") == ("classify",)
    assert index.ran() == ("measure", "rank", "site")


def test_without_models_it_measures_and_follows_changes(index):
    first = index.json("run", "--until", "filter", "-v")
    assert [(one["decision"], one["liveness"], one["rank"]) for one in first["servers"]] == [("keep", None, None)] * 3
    assert [one["name"] for one in first["dropped"]] == ["org.example/elsewhere"]
    index.text("run", "--until", "grade", "--yes", code=2)
    assert "models.answer or models.grade" in index.said

    done = index.json()
    assert [step["stage"] for step in done["stages"]] == ["enrich", "classify", "measure", "site"]
    assert (done["counts"]["live"], len(done["notes"])) == (3, 1)
    requests = len(index.registry.requests)
    assert "Nothing is due" in index.text("run")

    index.path.write_text(index.path.read_text().replace('["freedonia"]', '["freedonia", "sylvania"]'))
    widened = index.json()
    assert [step["stage"] for step in widened["stages"]] == [*SURVEY[1:], "site"]
    assert (len(widened["servers"]), widened["measured_at"]) == (4, done["measured_at"])
    labels = index.path.parent / "index-labels.toml"
    labels.write_text(labels.read_text() + "\n# Looked through.\n")
    assert index.ran() == ("classify", "measure", "site")
    index.add('operator = "Us"')
    assert index.ran() == ("site",)
    assert len(index.registry.requests) == requests


def test_surveys_are_weekly_and_contests_monthly(index):
    index.add_models()
    text = index.text("run", "--yes")
    assert next(line for line in text.splitlines() if "org.example/" in line).split()[:2] == [
        "1",
        "org.example/correct",
    ]
    paid = len(index.api.chats)
    index.wait(6)
    assert index.ran() == ()
    index.wait(0.99)
    assert index.ran() == (*SURVEY, "site")
    assert len(index.api.chats) == paid
    assert index.ran("run", "--again", "--dry-run") == STAGES
    index.wait(21)
    assert index.ran("run", "--dry-run") == STAGES


def test_a_contest_that_cannot_finish_blocks_neither_survey_nor_site(index):
    index.add_models()
    index.add("caps.model_calls = 1")
    assert index.ran(code=3) == (*SURVEY, "site")
    index.wait(7)
    assert index.ran(code=3) == (*SURVEY, "site")
    index.path.write_text(index.path.read_text().replace("model_calls = 1", "model_calls = 99"))
    assert index.ran() == (*CONTEST, "site")


def test_a_missing_key_is_found_first_but_does_not_stop_an_index_in_service(index):
    index.add_models(', key_variable = "LOCAL_KEY"')
    index.text("run", "--yes", code=2)
    assert "LOCAL_KEY" in index.said
    assert index.registry.requests == []
    index.ran("run", "--until", "measure")
    index.wait(7)
    index.text("run", "--yes", code=2)
    assert index.said.index("LOCAL_KEY") < index.said.index("measure: 3 live") < index.said.index("site: ")


def ranks(report):
    return [server["rank"] for server in report["servers"]]


def test_a_contest_that_the_model_spoils_keeps_the_ranking_and_follows_new_settings(index):
    index.add_models()
    first = index.json()
    index.api.chat = lambda seen: ""
    void = index.json("run", "--again")
    assert (ranks(void), void["ranked_at"]) == (ranks(first), first["ranked_at"])
    assert "ranked nobody" in void["notes"][0]
    index.api.chat = either
    assert index.ran() == ()
    index.path.write_text(index.path.read_text().replace('/v1"', '/v1", max_output_tokens = 999'))
    mended = index.json()
    assert ([step["stage"] for step in mended["stages"]], mended["notes"]) == ([*CONTEST, "site"], [])


def test_a_contest_that_reached_nobody_is_tried_again(index):
    index.add_models()
    index.ran("run", "--until", "measure")
    assert main(["index", "run", str(index.path), "--yes"]) == 0  # loopback is refused without --allow-private
    assert "ranked nobody" in "".join(index.capsys.readouterr())
    assert index.json()["counts"]["ranked"] == 3
    assert index.ran() == ()


def test_repeating_a_stopped_again_pays_for_no_answer_twice(index):
    index.add_models()
    index.ran()
    whole = len(index.api.chats)
    index.add("caps.model_calls = 7")
    index.ran("run", "--again", code=3)
    index.path.write_text(index.path.read_text().replace("model_calls = 7", "model_calls = 99"))
    assert "resumed" in index.json("run", "--again")["notes"][0]
    assert len(index.api.chats) == 2 * whole


def test_another_grader_is_not_mixed_with_the_first_and_is_logged(index):
    index.add_models()
    index.ran()
    paid = len(index.api.chats)
    regraded = index.path.read_text().replace('grade = { model = "compatible:m"', 'grade = { model = "compatible:n"')
    index.path.write_text(f"{regraded}caps.model_calls = {paid + 4}\n")
    assert index.ran() == ("site",)
    index.ran("grade", code=3)
    index.text("rank", code=2)
    index.path.write_text(regraded)
    assert index.ran() == ("grade", "rank", "site")
    config = load_config(str(index.path))
    with open_study(config.folder) as store:
        view = read_index(store, config)
    (revision,) = view.changes
    assert [(each.before, each.after) for each in revision.changes] == [("compatible:m", "compatible:n")]
    assert view.regraded_at == view.ranked_at == revision.fixed_at
