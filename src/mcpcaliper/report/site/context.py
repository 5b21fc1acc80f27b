"""What the parts of a site's build share."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from mcpcaliper.model.study import Run, Submission
from mcpcaliper.report.site.pages import STATIC, render
from mcpcaliper.store.answers import last_submissions
from mcpcaliper.store.database import Store
from mcpcaliper.store.draws import get_draw


@dataclass(frozen=True, kw_only=True)
class Draft:
    """One build, into a folder that is still a draft."""

    store: Store
    folder: Path
    title: str
    language: str
    built_at: str
    menu: str = "menu.html"
    """The template of the links at the top of every page."""

    @cached_property
    def of_samples(self) -> bool:
        return False

    def file(self, path: str) -> Path:
        """A file to write, by its path from the top of the site. Its folder is made."""
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        return file

    def write_page(self, path: str, template: str, *, here: str = "", **values: Any) -> None:
        html = render(template, self.language, root="../" * path.count("/"), site=self, here=here, **values)
        self.file(path).write_text(html, encoding="utf-8")

    def copy_static(self, *names: str) -> None:
        for name in names:
            self.file(f"static/{name}").write_bytes((STATIC / name).read_bytes())


@dataclass(frozen=True, kw_only=True)
class Site(Draft):
    """A build of one run."""

    run: Run

    @cached_property
    def of_samples(self) -> bool:
        return get_draw(self.store, self.run.draw).of_samples

    @cached_property
    def submissions(self) -> list[Submission]:
        return last_submissions(self.store, self.run.id)
