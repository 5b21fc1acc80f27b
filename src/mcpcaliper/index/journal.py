"""The kinds of record that the stages hand to each other."""

import functools
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from mcpcaliper.index.evidence import Edition, Entrant, Grading, Standing, Terms, Transcript
from mcpcaliper.index.listings import Blind, Decision, Label, Listing, Measurement
from mcpcaliper.store import rounds
from mcpcaliper.store.database import Store

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Record = TypeVar("Record", bound="DataclassInstance")


@dataclass(frozen=True)
class Kind(Generic[Record]):
    """Records of one type, each under a key in a round. `put` is on disk when it returns, and replaces."""

    name: str
    type: type[Record]

    def put(self, store: Store, round_: int, key: str, record: Record) -> None:
        rounds.put_record(store, round_, self.name, key, asdict(record))

    def get(self, store: Store, round_: int, key: str) -> Record | None:
        value = rounds.get_record(store, round_, self.name, key)
        return None if value is None else self._read(value)

    def items(self, store: Store, round_: int) -> Iterator[tuple[str, Record]]:
        """By key. The round may be written meanwhile."""
        return ((key, self._read(value)) for key, value in rounds.records(store, round_, self.name))

    def values(self, store: Store, round_: int) -> Iterator[Record]:
        return (record for _, record in self.items(store, round_))

    def count(self, store: Store, round_: int) -> int:
        return rounds.count_records(store, round_, self.name)

    def clear(self, store: Store, round_: int) -> None:
        rounds.drop_records(store, round_, self.name)

    def _read(self, value: Any) -> Record:
        record: Record = _adapter(self.type).validate_python(value)
        return record


@functools.cache
def _adapter(type_: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(type_)


# Of a survey. All but BLIND go by the listing's id.
COLLECTED = Kind("collected", Listing)
BLIND = Kind("blind", Blind)
FILTERED = Kind("filtered", Decision)
ENRICHED = Kind("enriched", Listing)
"""What the filter did not drop, merged again."""
DECIDED = Kind("decided", Decision)
"""The filter's second word, for each of `ENRICHED`."""
LABELS = Kind("label", Label)
MEASURED = Kind("measured", Measurement)

# Of a contest.
TERMS = Kind("terms", Terms)
"""One, under the empty key."""
ENTRANTS = Kind("entrant", Entrant)
TRANSCRIPTS = Kind("transcript", Transcript)
GRADINGS = Kind("grading", Grading)
STANDINGS = Kind("standing", Standing)
EDITIONS = Kind("edition", Edition)
"""Oldest first. There are several where another model has graded the contest again."""
