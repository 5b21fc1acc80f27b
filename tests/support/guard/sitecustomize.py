"""Python imports this at start-up when its folder is on PYTHONPATH, which carries the guard into child processes."""

import suite_guard

suite_guard.arm()
