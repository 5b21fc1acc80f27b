import pytest

from tests.support.providers import stand_ins
from tests.support.submitting import MODELS, make_study, named


@pytest.fixture
def apis(monkeypatch):
    with stand_ins() as running:
        for name, value in running.env.items():
            monkeypatch.setenv(name, value)
        yield running


@pytest.fixture(params=list(MODELS))
def provider(request):
    return request.param


@pytest.fixture
def api(apis, provider):
    return apis[provider]


@pytest.fixture
def study(tmp_path):
    return make_study(tmp_path / "study", named("a", "b", "c"))
