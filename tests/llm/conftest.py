from contextlib import ExitStack

import pytest

from mcpcaliper.llm.choice import PROVIDERS, parse_model
from mcpcaliper.llm.services import open_service
from tests.support.providers import stand_in


@pytest.fixture(params=PROVIDERS)
def provider(request):
    return request.param


@pytest.fixture
def api(provider, monkeypatch):
    for name in ("GOOGLE_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    with stand_in(provider) as api:
        for name, value in api.env.items():
            monkeypatch.setenv(name, value)
        api.key_variable, api.url_variable = api.env
        yield api


@pytest.fixture
def connect(provider, api):
    """Opens the service, with the environment as it is by then."""
    with ExitStack() as stack:
        yield lambda model="m", reasoning=None: stack.enter_context(
            open_service(parse_model(f"{provider}:{model}", reasoning))
        )


@pytest.fixture
def service(connect):
    return connect()
