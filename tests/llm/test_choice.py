import pytest

from mcpcaliper.llm.choice import parse_model, parse_models
from mcpcaliper.model.errors import InputError


def test_a_model_keeps_its_own_colons():
    assert parse_model("OpenAI:ft:gpt-4.1:acme").model == "ft:gpt-4.1:acme"


def test_models_come_once_with_their_providers_level():
    choices = parse_models(["gemini:models/a", "openai:b", "gemini:a"], ["gemini:LOW"])
    assert [(str(choice), choice.reasoning) for choice in choices] == [("gemini:a", "low"), ("openai:b", None)]


@pytest.mark.parametrize(
    ("models", "levels", "cause"),
    [
        (["gpt-5"], [], "not PROVIDER:MODEL"),
        (["openai:"], [], "not PROVIDER:MODEL"),
        (["acme:m"], [], "Unknown provider 'acme'"),
        (["openai:a b"], [], "not a model's name"),
        (["openai:m"], ["low"], "not PROVIDER:LEVEL"),
        (["openai:m"], ["openai:very low"], "not a reasoning level"),
        (["openai:m"], ["gemini:low"], "no model of gemini"),
        (["openai:m"], ["openai:low", "openai:high"], "two levels"),
    ],
)
def test_bad_input_names_its_cause(models, levels, cause):
    with pytest.raises(InputError, match=cause):
        parse_models(models, levels)
