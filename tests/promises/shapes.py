"""The field paths of JSON documents and their types, with all that depends on the data or the machine taken out."""

import re
from collections import defaultdict

from tests.promises.ledger import PRESENT


def _endings(*patterns):
    return re.compile(rf"\.(?:{'|'.join(patterns)})$").search


# The server's or the provider's own JSON.
_is_foreign = _endings(
    r"servers\[\]\.(tools|prompts|resources|resource_templates)",
    r"\*\.prompts",
    "server_info|capabilities|client_capabilities|witness|definition",
    r"settings\.(reasoning|versions)",
)
# The keys are data, and are written `*`.
_is_keyed_by_data = _endings(
    "outcomes|ours|kinds|causes|listed_by_kind|platforms|milliseconds|transports|protocols|rules|histogram|no_answer",
    r"refusals|refusals\.\*\.[\w-]+|grades\.\w+|filter\.\w+|equal_size\.corpora",
    "ecosystem|package_transport|remote_type|status|schema_revision|tallies.deployment",
    "parts|changes|classes|withheld|not_searched|excluded_by_reason|questions",
)
# Whether these are null differs from one machine to the next.
_is_of_the_machine = _endings(
    r"manifest\.runtimes\.\w+|platform\.cores",
    r"(runtimes|vocabularies)\[\]\.path|sandbox\.problem|canaries\[\]\.(control|detail)",
)
# These recur hundreds of times, so each is described once.
_SHARED = {"a rate": {"count", "total", "interval"}, "a distribution": {"count", "median", "histogram"}}
_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}
_MODEL_COLUMN = re.compile(r"^\w+:.+:(?=\w+$)")


def json_facts(documents):
    """From lists of documents by name. Any field may also be null, so null is no type here."""
    found = defaultdict(set)
    for name, of_name in documents.items():
        for document in of_name:
            _members(document, name, "", found)
    for (name, path), kinds in found.items():
        yield from (f"{name}: {path} is {kind}" for kind in kinds or [PRESENT])
    for name, of_name in documents.items():
        yield from {f"{name}: has format {each['format']}" for each in of_name if "format" in each}


def _members(value, name, path, found):
    by_data = _is_keyed_by_data(path) or (name, path) == ("mcpcaliper.lock", ".servers")
    for key, member in value.items():
        _walk(member, name, f"{path}.{'*' if by_data else _MODEL_COLUMN.sub('PROVIDER:MODEL:', key)}", found)


def _walk(value, name, path, found):
    kinds = found[name, path]
    if value is None or _is_of_the_machine(path):
        return
    if isinstance(value, dict) and (shared := next((one for one, keys in _SHARED.items() if keys <= value.keys()), 0)):
        kinds.add(shared)
        _members(value, shared, "", found)
        return
    kinds.add(_TYPES[type(value)])
    if isinstance(value, dict) and not _is_foreign(path):
        _members(value, name, path, found)
    elif isinstance(value, list) and not _is_foreign(path):
        for member in value:
            _walk(member, name, f"{path}[]", found)
