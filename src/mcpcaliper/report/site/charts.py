"""What the overview's bars show. They are table cells, so they follow the page's width, theme and language."""

from dataclasses import dataclass

from mcpcaliper.analysis.distributions import Distribution


@dataclass(frozen=True, kw_only=True)
class Bin:
    """`height` is a percentage of the fullest bin."""

    least: int
    most: int
    count: int
    height: float


def bins(spread: Distribution) -> list[Bin]:
    """From the least value to the greatest. Empty bins are kept, or a gap would look like none."""
    fullest, least = max(spread.histogram.values()), min(spread.histogram)
    found = []
    while least <= spread.max:
        following = least * 5 // 2 if str(least).startswith("2") else max(1, 2 * least)
        count = spread.histogram.get(least, 0)
        found.append(Bin(least=least, most=following - 1, count=count, height=round(100 * count / fullest, 1)))
        least = following
    return found
