"""GitHub's API on loopback: search with its caps, repositories and their files."""

import base64
import contextlib
import shlex
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support.feed import serve

NOT_FOUND = 404, {"message": "Not Found"}


@dataclass
class Hub:
    url: str = ""
    repositories: dict = field(default_factory=dict)
    moved: dict = field(default_factory=dict)
    faults: list = field(default_factory=list)
    """`(status, body[, headers])` for the next requests, one each. None is no fault."""
    before: object = None
    """Called with each request's path. What it returns is that request's fault."""
    requests: list = field(default_factory=list)
    tokens: list = field(default_factory=list)
    """Each request's `Authorization`. With any, private repositories show."""

    def add(self, slug, *, description=None, topics=(), readme=None, files=None, licence=None, **more):
        """Also `private`, `fork`, `stars`, `created`, `homepage`, and `searchable=False` for one that search misses."""
        self.repositories[slug.lower()] = {
            "full_name": slug,
            "html_url": f"https://github.com/{slug}",
            "description": description,
            "topics": list(topics),
            "license": licence and {"spdx_id": licence},
            "private": more.pop("private", False),
            "fork": more.pop("fork", False),
            "stargazers_count": more.pop("stars", 0),
            "created_at": more.pop("created", "2025-06-01T00:00:00Z"),
            "homepage": more.pop("homepage", None),
            "_searchable": more.pop("searchable", True),
            "_files": {**({} if readme is None else {"README.md": readme}), **(files or {})},
        }
        assert not more, more

    def remove(self, slug):
        del self.repositories[slug.lower()]

    def rename(self, old, new):
        self.repositories[new.lower()] = {**self.repositories.pop(old.lower()), "full_name": new}
        self.moved[old.lower()] = new

    def answer(self, path, headers):
        self.requests.append(path)
        self.tokens.append(headers.get("Authorization"))
        if fault := (self.faults.pop(0) if self.faults else self.before and self.before(path)):
            return fault
        visible = {slug: each for slug, each in self.repositories.items() if self.tokens[-1] or not each["private"]}
        match [unquote(part) for part in urlsplit(path).path.split("/")[1:]]:
            case ["search", "repositories"]:
                return _search(visible.values(), dict(parse_qsl(urlsplit(path).query)))
            case ["repos", owner, name, *rest] if found := visible.get(f"{owner}/{name}".lower()):
                return _part_of(found, rest)
            case ["repos", owner, name, *rest] if new := self.moved.get(f"{owner}/{name}".lower()):
                return 301, {"message": "Moved Permanently"}, {"Location": "/".join([self.url, "repos", new, *rest])}
        return NOT_FOUND


def _shown(repository):
    return {key: value for key, value in repository.items() if not key.startswith("_")}


def _part_of(repository, route):
    if not route:
        return 200, _shown(repository)
    text = repository["_files"].get("README.md" if route == ["readme"] else "/".join(route[1:]))
    if text is None:
        return NOT_FOUND
    return 200, {"type": "file", "encoding": "base64", "content": base64.encodebytes(text.encode()).decode()}


def _search(repositories, query):
    parts = shlex.split(query["q"].replace("'", "\\'"))
    words = [part.lower() for part in parts if not part.startswith("created:")]
    span = next((part.removeprefix("created:").split("..") for part in parts if part.startswith("created:")), "09")
    size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
    if len(" ".join(words)) > 256 or (page - 1) * size >= 1000:
        return 422, {"message": "Validation Failed"}

    def matches(each):
        text = " ".join([each["full_name"], each["description"] or "", *each["topics"]]).lower()
        return (
            each["_searchable"]
            and span[0] <= each["created_at"][:10] <= span[1]
            and all(word in text for word in words)
        )

    found = sorted(filter(matches, repositories), key=lambda each: -each["stargazers_count"])
    items = [_shown(each) for each in found[(page - 1) * size : page * size]]
    return 200, {"total_count": len(found), "incomplete_results": False, "items": items}


@contextlib.contextmanager
def github():
    hub = Hub()
    with serve(hub.answer) as hub.url:
        yield hub
