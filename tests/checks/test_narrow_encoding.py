"""An encoding cut down to the tokens of a text splits it exactly as the whole one does."""

import random

import pytest

from mcpcaliper.checks.encoding import encoding, narrow_encoding, preload
from mcpcaliper.model.vocabulary import TOKENIZERS

AWKWARD = ["'s", "'LL", "'ſ", " ", "   ", "\n", "\r\n", "é", "e\u0301", "日本", "🦊", "1234", '":"', "/", "aB", "_"]


@pytest.mark.parametrize("name", TOKENIZERS)
def test_same_tokens_as_the_whole_encoding(name):
    generator = random.Random(1)
    words = [token.decode(errors="ignore") for token in generator.sample(preload(name), 3000)] + AWKWARD * 200
    whole = encoding(name)
    for length in range(0, 400, 20):
        text = "".join(generator.choices(words, k=length))
        narrow = narrow_encoding(name, [text])
        assert narrow.decode_tokens_bytes(narrow.encode(text)) == whole.decode_tokens_bytes(whole.encode(text))


@pytest.mark.parametrize("name", TOKENIZERS)
def test_the_assumed_longest_token_holds(name):
    assert max(map(len, preload(name))) == 128


@pytest.mark.parametrize("text", ["a" * 5000, "word " * 30_000, "a\ud800b"], ids=["one word", "long", "surrogate"])
def test_leaves_hard_text_to_the_whole_encoding(text):
    assert narrow_encoding("cl100k_base", [text]) is None
