import pytest

from mcpcaliper.llm.faults import read_fault


@pytest.mark.parametrize(
    ("error", "status", "meaning"),
    [
        ({"code": 3, "message": "Request contains an invalid argument."}, None, "refused"),
        ({"code": 400, "message": "Request contains an invalid argument."}, None, "refused"),
        ({"message": "The specified schema produces a constraint that has too many states"}, 400, "refused"),
        # The server's own words must not pass for ours.
        ({"message": "Invalid schema for function 'max_tokens': 'credit balance' is not a 'regex'."}, 400, "refused"),
        ({"message": "tools.0.custom.input_schema.properties.thinking_budget: context length"}, 400, "refused"),
        ({"message": "schema at top-level requires unspecified property 'reasoning_effort'"}, 400, "refused"),
        ({"message": "'max_tokens' is not a keyword that we know"}, 400, "refused"),
        ({"message": "The property reasoning_effort has no type"}, 400, "refused"),
        ({"message": "Too big", "type": "request_too_large"}, None, "too-long"),
        ({"message": "input length and `max_tokens` exceed context limit: 1 + 2 > 2"}, 400, "too-long"),
        ({"message": "Your credit balance is too low to access the Anthropic API."}, 400, "settings"),
        ({"message": "Quota", "code": "insufficient_quota"}, 429, "settings"),
        ({"message": "Unsupported value", "param": "reasoning_effort"}, 400, "settings"),
        ({"message": "max_tokens: must be at least 1"}, 400, "settings"),
        ({"message": "Budget 0 is invalid. This model only works in thinking mode."}, 400, "settings"),
        ({"message": "User location is not supported", "code": 9}, None, "settings"),
        ({"message": "Enqueued token limit reached", "code": "token_limit_exceeded"}, 400, "rate-limit"),
        ({"message": "Stopped", "code": "batch_cancelled"}, None, "cancelled"),
        ({"message": "Stopped", "code": 1}, None, "cancelled"),
        ({"message": "Overloaded", "type": "overloaded_error"}, None, "server-error"),
        ({"message": "Of a kind never seen", "code": "novel"}, None, "server-error"),
        ({"message": "Could not finish the message because max_tokens was reached."}, 400, "accepted"),
        ({"message": "Output blocked by content filtering policy", "type": "invalid_request_error"}, None, "accepted"),
        (None, None, "server-error"),
    ],
)
def test_what_an_error_means(error, status, meaning):
    answer = read_fault({"error": error}, status).answer()
    assert (answer.cause or answer.verdict) == meaning


@pytest.mark.parametrize("body", ["<html>Bad Request</html>", "", None, {}])
def test_a_400_that_is_not_the_apis_own_refuses_nothing(body):
    assert read_fault(body, 400).answer().verdict == "no-answer"
