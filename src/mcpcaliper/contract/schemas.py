"""Two versions of a schema, as changes."""

from collections.abc import Iterator
from typing import Any

from mcpcaliper.contract.wording import change, value_key
from mcpcaliper.model.change import Change


def schema_changes(field: str, old: Any, new: Any) -> Iterator[Change]:
    if value_key(old) != value_key(new):
        yield change("breaking", "constraint-narrowed", f"/{field}", f"{field} changed", certain=False)
