"""What the pages of an index share."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from mcpcaliper.index.unranked import REASONS, not_reached
from mcpcaliper.index.view import CategoryView, IndexView, ServerView
from mcpcaliper.report.escape import visible
from mcpcaliper.report.site.context import Draft
from mcpcaliper.report.site.index.masking import Masker
from mcpcaliper.report.site.pages import moment_of
from mcpcaliper.report.site.paths import server_path

LATE_DAYS = 14
STALE_DAYS = 60
_GRACE_DAYS = 7
_NOT_SELECTED = ("in-review", "off-topic", "vanished")
_NOT_REACHED = ("guessed-address-failed", "install-only", "no-address-no-package", "not-measured")
STATUSES = ("live", "unverified", "down", *_NOT_REACHED, *_NOT_SELECTED)


@dataclass(frozen=True)
class Age:
    kind: str
    date: str
    days: int

    @property
    def stale(self) -> bool:
        return self.days >= STALE_DAYS


@dataclass(frozen=True, kw_only=True)
class IndexSite(Draft):
    view: IndexView
    """Its fields are masked. What its methods read from the store is not."""
    mask: Masker
    menu: str = "index/menu.html"

    def write(self, path: str, template: str, *, here: str = "", **values: Any) -> None:
        self.write_page(path, f"index/{template}", here=here, index=self.view, reasons=REASONS, **values)

    def surveyed_at(self, stage: str) -> str | None:
        """A stage that has not ended goes by the start of its round."""
        survey = self.view.survey
        return survey.finished.get(stage, survey.started_at) if survey else None

    @property
    def scored_at(self) -> str | None:
        contest = self.view.contest
        return contest.finished.get("grade", contest.started_at) if contest else None

    @cached_property
    def ages(self) -> list[Age]:
        """Of the rounds that are overdue. A monthly one is not so after a fortnight."""
        schedule, ages = self.view.config.schedule, []
        for kind, date, interval in (
            ("survey", self.surveyed_at("measure"), schedule.measure_days),
            ("contest", self.scored_at, schedule.grade_days),
        ):
            if date is not None:
                days = (moment_of(self.built_at) - moment_of(date)).days
                if days >= min(max(LATE_DAYS, interval + _GRACE_DAYS), STALE_DAYS):
                    ages.append(Age(kind, date, days))
        return ages

    @cached_property
    def counts(self) -> dict[str, int]:
        """The headline counts. Each server has one status."""
        servers = self.view.servers
        statuses = Counter(map(self.status, servers))
        return {
            "servers": len(servers),
            "ranked": sum(server.rank is not None for server in servers),
            "operator": sum(server.operator for server in servers),
            **{status: statuses[status] for status in STATUSES},
        }

    @cached_property
    def categories(self) -> dict[str, CategoryView]:
        return {category.name: category for category in self.view.categories}

    def having(self, *statuses: str) -> list[ServerView]:
        return [server for server in self.view.servers if self.status(server) in statuses]

    @staticmethod
    def status(server: ServerView) -> str:
        """One of `STATUSES`: what the survey saw, whatever the server's rank."""
        if server.unranked and server.unranked.code in _NOT_SELECTED:
            return server.unranked.code
        obstacle = not_reached(server.listing, server.measurement)
        if obstacle and obstacle.code in _NOT_REACHED:
            return obstacle.code
        return server.measurement.liveness if server.measurement else "not-measured"

    @staticmethod
    def places(category: CategoryView) -> list[tuple[int, bool, ServerView]]:
        """The ranked servers and the gaps in order, each with its place and whether that is shared."""
        held = [
            (server.standing.rank, server)
            for server in (*category.ranked, *category.gaps)
            if server.standing and server.standing.rank is not None
        ]
        holders = Counter(place for place, _ in held)
        return [(place, holders[place] > 1, server) for place, server in sorted(held, key=lambda pair: pair[0])]

    @staticmethod
    def page_of(server: ServerView) -> str:
        return server_path(server.id)

    @staticmethod
    def category_page(name: str) -> str:
        return f"categories/{PurePosixPath(server_path(f'category {name}')).name.removeprefix('category-')}"

    @staticmethod
    def is_link(url: str) -> bool:
        plain = visible(url) == url and "[" not in url
        return plain and re.fullmatch(r"https?://[\w.-]+(?::\d+)?(?:[/?#][^\s\\]{0,2000})?", url) is not None
