"""Opens a provider. Only the SDK of the provider that is named is imported."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager

from mcpcaliper.llm.access import Access
from mcpcaliper.llm.client import Client
from mcpcaliper.llm.interface import Service
from mcpcaliper.model.answer import ModelChoice
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.extras import require

# The SDK, its key variables in its own order of preference, its base URL variable and the default for that.
_PROVIDERS = {
    "anthropic": (
        "anthropic",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        "ANTHROPIC_BASE_URL",
        "https://api.anthropic.com",
    ),
    "openai": ("openai", ("OPENAI_API_KEY",), "OPENAI_BASE_URL", "https://api.openai.com/v1"),
    "gemini": (
        "google.genai",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        "GOOGLE_GEMINI_BASE_URL",
        "https://generativelanguage.googleapis.com/",
    ),
}


@contextmanager
def open_client(
    choice: ModelChoice, base_url: str | None = None, key_variable: str | None = None, *, needs_key: bool = True
) -> Iterator[Client]:
    """Sends nothing. Raises `InputError` if the key or the SDK is missing."""
    if choice.provider not in _PROVIDERS:
        raise InputError(f"Unknown provider {choice.provider!r}. The providers are {', '.join(_PROVIDERS)}.")
    sdk, key_variables, url_variable, default_url = _PROVIDERS[choice.provider]
    access = Access(
        [key_variable] if key_variable else key_variables,
        None if base_url else url_variable,
        base_url or default_url,
        needs_key=needs_key,
    )
    require(sdk, "llm")
    with access.http() as http:
        yield importlib.import_module(f"mcpcaliper.llm.{choice.provider}.client").SdkClient(choice, access, http)


@contextmanager
def open_service(choice: ModelChoice, *, needs_key: bool = True) -> Iterator[Service]:
    """Sends nothing. Raises `InputError` if the SDK is missing, or the key, which planning alone does not need."""
    with open_client(choice, needs_key=needs_key) as client:
        yield importlib.import_module(f"mcpcaliper.llm.{choice.provider}.batches").Batches(client)
