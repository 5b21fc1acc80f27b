"""Loopback stand-ins for the model providers' APIs, to be reached through their real SDKs.

They share no code with the product, so a wrong prediction shows as a disagreement. `StandIn` lists the knobs.
"""

from contextlib import ExitStack, contextmanager

from tests.support.providers.anthropic_api import Anthropic
from tests.support.providers.gemini_api import Gemini
from tests.support.providers.openai_api import Compatible, OpenAI
from tests.support.providers.serving import serving

_KINDS = {"anthropic": Anthropic, "openai": OpenAI, "gemini": Gemini}


class StandIns(dict):
    @property
    def env(self):
        return {name: value for api in self.values() for name, value in api.env.items()}


@contextmanager
def stand_in(provider):
    api = {**_KINDS, "compatible": Compatible}[provider]()
    with serving(api.handle) as api.url:
        yield api


@contextmanager
def stand_ins():
    with ExitStack() as stack:
        yield StandIns({provider: stack.enter_context(stand_in(provider)) for provider in _KINDS})
