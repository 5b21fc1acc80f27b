"""The answer and grade stages against a real model behind llama.cpp. It is too small to grade well."""

import contextlib
import json
import subprocess
import time
from dataclasses import asdict, replace

import httpx2
import pytest

from mcpcaliper.index import answer, budget, grade, rank
from mcpcaliper.index.config import Caps, Category, Models, ModelSetting, Question, Schedule
from mcpcaliper.index.journal import GRADINGS, STANDINGS, TRANSCRIPTS
from mcpcaliper.index.paid import OUTCOMES
from mcpcaliper.model.answer import ModelChoice
from tests.support import index_models, index_records
from tests.support.counted import wait_until
from tests.support.dask_cluster import own_network
from tests.support.index import work_in
from tests.support.index_servers import QUESTIONS, index_server
from tests.support.paths import CACHE, CASES
from tests.support.providers import stand_in

pytestmark = [pytest.mark.small_model, pytest.mark.timeout(900)]

PROGRAM = CACHE / "llama" / "bin" / "llama-server"
FOLDER = CACHE / "small-model"
PORT = 8099  # free, since the test has a network of its own
# Asked plainly, the model makes up a figure and calls nothing.
QUESTION = Question(text='Call the function look_up with the query "minimum wage".', reference=QUESTIONS[0].reference)
CAPS = Caps(calls=1, grader_calls=1, bytes=500, model_calls=5)


def setting(url, name):
    return ModelSetting(choice=ModelChoice(provider="compatible", model=name), base_url=url, max_output_tokens=160)


@contextlib.contextmanager
def small_model():
    assert PROGRAM.exists() and (FOLDER / "model.gguf").exists(), "run scripts/small-model first"
    url = f"http://127.0.0.1:{PORT}"
    options = f"--host 127.0.0.1 --port {PORT} --offline --no-ui -c 4096 -t 1 -np 1 --temp 0".split()
    files = ["-m", FOLDER / "model.gguf", "--chat-template-file", CASES / "smollm2-tools.jinja"]

    def is_ready():
        assert server.poll() is None, "llama-server ended"
        with contextlib.suppress(httpx2.TransportError):
            return httpx2.get(f"{url}/health", trust_env=False).is_success
        return False

    with subprocess.Popen([PROGRAM, *files, *options]) as server:
        try:
            wait_until(is_ready)
            yield setting(f"{url}/v1", "smollm2")
        finally:
            server.kill()


@contextlib.contextmanager
def contest(folder, server, models, question):
    with work_in(folder) as work:
        endpoint = replace(index_records.ENDPOINT, url=server.url)
        index_records.survey(work, server.name, measurement=replace(index_records.LIVE, endpoint=endpoint))
    categories = (Category(name="law", questions=(question,)),)
    schedule = Schedule(answers=1, gradings=1)
    with work_in(folder, "contest", models=models, caps=CAPS, schedule=schedule, categories=categories) as work:
        yield work


def stored(work, kind):
    return list(kind.values(work.store, work.round.id))


def play(work, name):
    """Leaves what happened in a file, since the output of a test with its own network is not shown."""
    report = {}
    for stage in (answer, grade, rank):
        start = time.monotonic()
        report[stage.__name__] = {"said": stage.STAGE.run(work), "seconds": round(time.monotonic() - start, 1)}
    for kind in (budget.USAGE, OUTCOMES, TRANSCRIPTS, GRADINGS, STANDINGS):
        report[kind.name] = list(map(asdict, stored(work, kind)))
    (FOLDER / f"{name}.json").write_text(json.dumps(report, indent=2))

    assert all(outcome.rejection is None for outcome in stored(work, OUTCOMES))
    assert budget.used(work).calls == len(stored(work, OUTCOMES)) <= CAPS.model_calls
    if not any(grading.marks for grading in stored(work, GRADINGS)):  # junk is never a zero
        (standing,) = stored(work, STANDINGS)
        assert standing.unranked and standing.score is None


def assert_nothing_is_sent_again(work):
    """The model's server has ended by now."""
    before = budget.used(work)
    for stage in (answer, grade):
        assert not stage.STAGE.plan(work)
        stage.STAGE.run(work)
    assert budget.used(work) == before


@own_network
def test_the_model_answers_through_a_real_call_and_grades(tmp_path):
    with index_server("correct") as server, contextlib.ExitStack() as running:
        model = running.enter_context(small_model())
        with contest(tmp_path, server, Models(answer=model, grade=model), QUESTION) as work:
            play(work, "answer-and-grade")
            running.close()

            (transcript,) = stored(work, TRANSCRIPTS)
            (call,) = [call for call in transcript.calls if call.outcome != "not-sent"]
            assert (call.outcome, (call.tool, call.arguments)) == ("reply", server.calls[0])
            assert bool(transcript.answer) != bool(transcript.failure)
            assert len(stored(work, GRADINGS)) == (0 if transcript.failure else 1)
            assert_nothing_is_sent_again(work)


@own_network
def test_the_model_grades_a_sound_answer(tmp_path):
    """An answer that the model spoilt is not graded, so here a stand-in gives one."""
    with index_server("correct") as server, stand_in("compatible") as api, contextlib.ExitStack() as running:
        api.chat = index_models.answerer
        models = Models(answer=setting(api.base_url, "stand-in"), grade=running.enter_context(small_model()))
        with contest(tmp_path, server, models, QUESTIONS[0]) as work:
            play(work, "grade")
            running.close()

            (grading,) = stored(work, GRADINGS)
            assert bool(grading.marks) != bool(grading.failure)
            replies = [it.reply for key, it in OUTCOMES.items(work.store, work.round.id) if grading.model in key]
            assert replies and all(reply.input_tokens and reply.output_tokens for reply in replies)
            assert len(server.calls) <= CAPS.calls + CAPS.grader_calls
            assert_nothing_is_sent_again(work)
