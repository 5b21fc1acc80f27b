"""The Markdown's own links lead somewhere, and the README leads to every page."""

import re
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from tests.support.paths import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("[!.]*/README.md")])


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def links(page):
    """The file and the anchor of each relative link or image."""
    for token in tokens(page):
        for child in token.children or ():
            address = urlsplit(child.attrGet("href") or child.attrGet("src") or "")
            if not address.scheme and (address.path or address.fragment):
                yield (page.parent / unquote(address.path)).resolve() if address.path else page, address.fragment


@cache
def anchors(page):
    """As GitHub makes them from headings."""
    found = set()
    for opening, heading in zip(tokens(page), tokens(page)[1:], strict=False):
        if opening.type == "heading_open":
            words = "".join(child.content for child in heading.children)
            anchor = base = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
            repeats = 0
            while anchor in found:
                repeats += 1
                anchor = f"{base}-{repeats}"
            found.add(anchor)
    return found


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_relative_links_resolve(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not (file.is_relative_to(ROOT) and file.exists())
        or (anchor and file.suffix == ".md" and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    reached, pending = set(), [ROOT / "README.md"]
    while pending:
        if (page := pending.pop()) in PAGES and page not in reached:
            reached.add(page)
            pending += (file for file, _ in links(page))
    assert set(PAGES) - reached == set()
