"""Keep the secrets that the user passed out of every output, even where a server echoes them."""

import base64
import functools
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar, cast
from urllib.parse import quote, quote_plus, unquote, unquote_plus

from mcpcaliper.model.target import HttpTarget, PackageTarget, RegistryTarget, StdioTarget, Target

REDACTED = "[redacted]"

T = TypeVar("T")
_Named = tuple[str, str]
"""A value, after the name that it was passed under."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_SECRET_WORDS = _set("key keys pass pw pwd pat auth jwt sig signature session sid dsn creds otp pin webhook mnemonic")
_SECRET_ENDINGS = tuple(
    _set("token tokens secret secrets password passwd passphrase credential credentials authorization cookie cookies")
    | _set("bearer apikey accesskey secretkey privatekey authkey appkey licensekey sessionid")
)
_NOT_SECRET_AFTER = _set("max min num no use skip disable enable require sort primary partition project public cache")
# The last word of a name that holds a setting: TOKEN_URL and AUTH_MODE are not secrets.
_SETTING_WORDS = _set(
    "mode env environment level debug tz timezone lang language locale region model host hostname port dir directory"
    " folder root home path file url uri endpoint tools toolsets features format version name type method transport"
    " timeout ttl limit count size enabled disabled provider scope scopes encoding accept agent options"
)
# Stand-ins for a key, and words that a contract or an error message holds anyway.
_ORDINARY = _set(
    "true false none null default enabled disabled production development staging testing example sample placeholder"
    " changeme unused secret password apikey api_key api-key token bearer string number integer object boolean array"
    " required properties description items title default public private readonly read-only localhost postgres"
    " postgresql mysql redis mongodb elastic admin server client search verbose warning error missing"
)
_STRUCTURAL_KEYS = _set("name type required format $ref $schema")
_SCHEMES = _set("bearer basic token apikey bot digest")

_KEY_PREFIX = (
    r"(?<![\w-])(?:[sprx]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|AKIA|ASIA|AIza|ya29\.|hf_|npm_|pypi-|ntn_"
    r"|secret_|lin_api_|tvly-|pplx-|gsk_|sbp_|shpat_|figd_|ctx7sk-|eyJ)[\w.-]{12,}"
)
_PIECE = 16  # this much of a generated secret cannot occur by chance
_LONG_RUN = rf"[\w+/-]{{{_PIECE},}}"
_URL = r"(?<![\w+.-])[A-Za-z][\w+.-]*://\S+"
_VALUE = r""""([^"]*)"|'([^']*)'|([^\s;&'"]+)"""
_MAX_NESTING = 4


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def looks_secret(name: str) -> bool:
    """Whether the name of a variable, header, flag or query parameter says that its value is a secret."""
    words = _words(name)
    if not words or name in ("PWD", "OLDPWD"):
        return False
    if words[-1] in _SETTING_WORDS and "webhook" not in words:
        return False
    return any(
        (word in _SECRET_WORDS or word.endswith(_SECRET_ENDINGS)) and before not in _NOT_SECRET_AFTER
        for before, word in zip(["", *words], words, strict=False)
    )


@dataclass(frozen=True, repr=False)
class Redactor:
    """Replaces known secrets with `[redacted]`. `Redactor()` knows none."""

    _anywhere: frozenset[str] = frozenset()
    """Too distinctive to occur by chance: replaced wherever they stand."""
    _as_words: frozenset[str] = frozenset()
    """Short secrets: replaced where they stand alone, and never in a contract's names."""
    _in_diagnostics: frozenset[str] = frozenset()
    """Values that a contract may hold by chance: replaced in diagnostics only, where they stand alone."""

    @classmethod
    def for_target(cls, target: Target) -> "Redactor":
        """Gather what the user passed to this target."""
        expanded = target.source.variables if target.source else {}
        passed = [part for name, value in expanded.items() for part in _in_value(name, value)]
        if isinstance(target, StdioTarget | PackageTarget | RegistryTarget):
            passed += _in_arguments(target.command if isinstance(target, StdioTarget) else target.arguments)
            passed += (part for name, value in target.env.items() for part in _in_value(name, value))
        if isinstance(target, HttpTarget):
            passed += _in_url(target.url)
        if isinstance(target, HttpTarget | RegistryTarget):
            passed += (part for name, value in target.headers.items() for part in _in_value(name, value))
        return cls()._with(passed)

    def plus(self, values: Iterable[str]) -> "Redactor":
        """A redactor that also knows these secrets."""
        return self._with(part for value in values for part in _in_value("secret", value))

    def text(self, text: str) -> str:
        """Redact a diagnostic: evidence, a log or a command line. What is left of a cut or wrapped key goes too."""
        known = self._pieces
        runs = re.findall(_LONG_RUN, text) if known else []
        found = {piece for run in runs for piece in _pieces_of(run) if piece in known}
        return _replace(text, self._anywhere | found, self._as_words | self._in_diagnostics)

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where the secrets stand in something that the user passed, in order and without overlap."""
        return _find(text, self._anywhere, self._as_words | self._in_diagnostics)

    @functools.cached_property
    def _pieces(self) -> frozenset[str]:
        runs = (run for secret in self._anywhere for run in re.findall(_LONG_RUN, secret))
        return frozenset(piece for run in runs if _is_random(run) for piece in _pieces_of(run))

    def data(self, value: T) -> T:
        """Redact the strings and keys of a JSON value. Whatever holds no secret is returned as the same object."""
        if not self._anywhere and not self._as_words:
            return value
        return cast(T, self._walk(value, self._as_words))

    def _walk(self, value: Any, words: frozenset[str]) -> Any:
        if isinstance(value, str):
            return _replace(value, self._anywhere, words)
        if isinstance(value, list | tuple):
            items = [self._walk(item, words) for item in value]
            return value if all(new is old for new, old in zip(items, value, strict=True)) else type(value)(items)
        if not isinstance(value, dict):
            return value
        members: dict[Any, Any] = {}
        changed = False
        for key, item in value.items():
            new_key = self._walk(key, frozenset())
            if new_key is not key and (new_key in members or new_key in value):
                new_key = f"{new_key} {len(members) + 1}"  # Two keys must not become one.
            members[new_key] = self._walk(item, frozenset() if key in _STRUCTURAL_KEYS else self._as_words)
            changed = changed or new_key is not key or members[new_key] is not item
        return members if changed else value

    def _with(self, passed: Iterable[_Named]) -> "Redactor":
        anywhere, as_words, in_diagnostics = set(self._anywhere), set(self._as_words), set(self._in_diagnostics)
        for name, value in passed:
            secret = looks_secret(name)
            ordinary = value.lower() in _ORDINARY
            if not secret and (ordinary or _is_setting(name, value)):
                continue
            if value.lower() in ("true", "false") or len(value) < 3:
                continue
            if not ordinary and len(value) >= (12 if value.isalpha() else 8) and not _is_path(value):
                anywhere.update(_spellings(value), _base64_forms(value))
            elif secret and not ordinary and len(value) >= 6:
                as_words.update(_spellings(value))
                anywhere.update(_base64_forms(value))
            elif secret or len(value) >= 6:
                in_diagnostics.update(_spellings(value))
        return Redactor(frozenset(anywhere), frozenset(as_words), frozenset(in_diagnostics))


def _find(text: str, anywhere: Iterable[str], words: Iterable[str]) -> list[tuple[int, int]]:
    spans = [span for secret in anywhere if secret in text for span in _spans(text, secret)]
    spans += [span for word in words if word in text for span in _spans(text, word) if _stands_alone(text, *span)]
    merged: list[tuple[int, int]] = []
    # Secrets may overlap; replacing them one after another would leave a piece of the second.
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged


def _replace(text: str, anywhere: Iterable[str], words: Iterable[str]) -> str:
    pieces: list[str] = []
    done = 0
    for start, end in _find(text, anywhere, words):
        pieces += (text[done:start], REDACTED)
        done = end
    return "".join(pieces) + text[done:] if pieces else text


def _pieces_of(run: str) -> Iterator[str]:
    return (run[start : start + _PIECE] for start in range(len(run) - _PIECE + 1))


def _spans(text: str, secret: str) -> Iterator[tuple[int, int]]:
    end = 0
    while (start := text.find(secret, end)) >= 0:
        end = start + len(secret)
        yield start, end


def _stands_alone(text: str, start: int, end: int) -> bool:
    # A colour code, a percent escape and a written-out newline end in a letter or digit that joins no word.
    before = re.sub(r"(?:\x1b\[[\d;]*m|%[\dA-Fa-f]{2}|\\[nrt])\Z", " ", text[max(0, start - 24) : start])
    return not any(char == "_" or (char.isascii() and char.isalnum()) for char in (before[-1:], text[end : end + 1]))


def _spellings(value: str) -> set[str]:
    raw = value.encode(errors="replace")
    encoded = {quote(raw), quote(raw, safe=""), quote(raw, safe="!*'()"), quote_plus(raw)}
    escaped = {json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]}
    return {
        value,
        repr(value)[1:-1],
        *encoded,
        *(re.sub("%..", lambda escape: escape[0].lower(), form) for form in encoded),
        *escaped,
        *(form.replace("/", "\\/") for form in escaped),
    }


def _base64_forms(value: str) -> Iterator[str]:
    raw = value.encode(errors="replace")
    forms = [base64.b64encode(raw)]
    # Inside a longer text, such as `user:secret`, the secret starts at any of three offsets.
    for offset in range(3):
        forms.append(base64.b64encode(bytes(offset) + raw)[(offset * 4 + 2) // 3 : (offset + len(raw)) * 4 // 3])
    for form in forms:
        if len(form) >= 8:
            yield form.decode()
            yield form.decode().replace("+", "-").replace("/", "_")


def _is_random(value: str) -> bool:
    """Whether the value has a stretch that a generator made, not a person."""
    if re.search(r"(?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}", value):
        return True
    return any(len(re.findall(r"\d+|[A-Z]{2,}", run)) >= 3 for run in re.findall(r"[A-Za-z\d]{12,}", value))


def _is_path(value: str) -> bool:
    if not re.match(r"(?:~|\.\.?|[A-Za-z]:)?[/\\]", value):
        return False
    # One base64 key in 64 starts with a slash.
    return not (re.fullmatch(r"/[A-Za-z\d+/]+=*", value) and _is_random(value))


def _is_setting(name: str, value: str) -> bool:
    # The secret parts of a URL are gathered one by one, so the rest of it may stay.
    if _is_path(value) or re.fullmatch(_URL, value):
        return True
    if _is_random(value):
        return False
    if _SETTING_WORDS.intersection(_words(name)[-1:]):
        return True
    number_or_address = r"-?\d{1,7}|v?\d+(?:\.\d+)+(?::\d+)?|\d{4}-\d\d-\d\d|localhost:\d+"
    host_or_locale = r"(?:[a-z\d-]+\.)+(?:com|org|net|io|dev|ai|local|internal)(?::\d+)?|[a-z]{2}_[A-Z]{2}\.UTF-8"
    return re.fullmatch(f"{number_or_address}|{host_or_locale}", value) is not None


def _in_value(name: str, value: str) -> Iterator[_Named]:
    """A variable's or header's value, and each part of it that a server could echo alone."""
    value = value.strip()
    if value.startswith(("{", "[")) and (members := _json_members(name, value)) is not None:
        for key, member in members:
            yield from _in_value(key, member) if looks_secret(key) or _is_random(member) else _embedded(member)
        return
    yield name, value
    yield from _embedded(value)
    if value[:1] in ("'", '"'):
        yield name, value.strip("'\"")
    scheme, _, credential = value.partition(" ")
    if scheme.lower() in _SCHEMES and credential:
        yield "secret", credential.strip()
        if scheme.lower() == "basic":
            yield from _in_basic(credential)
    if "cookie" in name.lower():
        yield from ((key, part.strip('" ')) for key, _, part in (pair.partition("=") for pair in value.split(";")))
    lines = value.replace("\\n", "\n").splitlines()
    if len(lines) > 1:
        yield from ((name, line.strip()) for line in lines if not line.startswith("-----"))
    elif looks_secret(name) and "://" not in value:
        yield from ((name, part.strip()) for part in re.split("[,:]", value) if len(part) >= 8)


def _json_members(name: str, text: str) -> list[_Named] | None:
    try:
        pending = [(name, json.loads(text))]
    except (ValueError, RecursionError):
        return None
    members = []
    while pending:
        key, value = pending.pop()
        if isinstance(value, dict):
            # In a secret document, an unfamiliar key may hold the secret too.
            pending += (
                (key if looks_secret(key) and isinstance(item, str) and not _is_label(inner, item) else inner, item)
                for inner, item in value.items()
            )
        elif isinstance(value, list):
            pending += ((key, item) for item in value)
        elif isinstance(value, str):
            members.append((key, value))
    return members


def _is_label(name: str, value: str) -> bool:
    return looks_secret(name) or value.isalpha() or _is_setting(name, value)


def _in_basic(credential: str) -> Iterator[_Named]:
    try:
        pair = base64.b64decode(credential + "==").decode()
    except ValueError:
        return
    user, _, password = pair.partition(":")
    yield "secret", pair
    yield "secret", password or user


def _embedded(text: str) -> Iterator[_Named]:
    """Secrets that show by their form, inside any text: a shell line, a connection string, a list of options."""
    for url in re.findall(_URL, text):
        yield from _in_url(url.rstrip("'\""))
    yield from (("secret", key) for key in re.findall(_KEY_PREFIX, text) if not key.islower() or _is_random(key))
    yield from (("secret", key) for key in re.findall(r"(?i)\bbearer +([^\s'\"]+)", text))
    yield from _assigned(text)


def _assigned(text: str) -> Iterator[_Named]:
    """`KEY=KEY=KEY=…` is one secret and its first few tails. All of them would cost the square of its length."""
    covered = depth = 0
    for name in re.finditer(r"(?<![\w-])(?:--[\w-]+ +(?!-)|[\w-]+=)", text):
        if not looks_secret(name[0]):
            continue
        depth = depth + 1 if name.end() < covered else 0
        quoted = text.startswith(("'", '"'), name.end())  # may reach past the value around it
        if (depth < _MAX_NESTING or quoted) and (value := re.compile(_VALUE).match(text, name.end())):
            covered = max(covered, value.end())
            yield "secret", "".join(value.groups(""))


def _in_url(url: str) -> Iterator[_Named]:
    # Not urlsplit: it refuses some of the connection strings that people write.
    rest = url.partition("://")[2]
    authority = re.split("[/?#]", rest)[0]
    if "@" in rest and not re.fullmatch(r"[^:@]*(?::\d*)?|\[.*", authority):
        userinfo = (authority if "@" in authority else rest).rpartition("@")[0]
        user, _, password = userinfo.partition(":")
        for spelling in {password or user, unquote(password or user)}:
            yield "secret", spelling
        if password:
            yield "secret", base64.b64encode(unquote(userinfo).encode(errors="replace")).decode()
        if _is_random(user):
            yield "secret", user
        rest = rest[len(userinfo) :]
    location, *parameters = re.split("[?&#;]", rest)
    for segment in location.split("/")[1:]:
        if _is_random(segment) or re.match(_KEY_PREFIX, segment) or re.search(r"(?a)^(?=.*\d)[\w=-]{20,}$", segment):
            yield from (("secret", segment), ("secret", unquote(segment)))
    for parameter in parameters:
        name, equals, value = parameter.partition("=")
        for spelling in {value, unquote(value), unquote_plus(value)} if equals else {name}:
            yield name if equals else "", spelling


def _in_arguments(command: tuple[str, ...]) -> Iterator[_Named]:
    for before, argument in zip(("", *command), command, strict=False):
        yield from _embedded(argument)
        named = re.fullmatch(r"(?s)([\w.-]+)(?:=|:(?!//) *)(.+)", argument)
        if argument.startswith("{"):
            yield from _in_value("", argument)
        elif before.startswith("-") and "=" not in before and looks_secret(before) and not argument.startswith("-"):
            yield from _in_value(before, argument)
        elif named and (looks_secret(named[1]) or before in ("-e", "--env", "-H", "--header")):
            yield from _in_value(named[1], named[2])
        elif named and named[1].startswith("-") and named[2].startswith("{"):
            yield from _in_value("", named[2])
        elif named and named[1] in ("--env", "--header"):
            yield from _in_arguments((named[1], named[2]))
        elif re.fullmatch(r"[\w-]{20,}", bare := named[2] if named else argument) and _is_random(bare):
            yield "secret", bare
