"""Places in the checkout."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "tests" / "cases"
CACHE = ROOT / ".cache"
