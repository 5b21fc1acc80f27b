"""A target is a module with `run(data)`, which raises if its contract is broken, `seeds()` and `WORDS_FROM`.

`WORDS_FROM` holds patterns of source files whose strings go into mutations. `run` may write to the working folder.
"""

import pkgutil

NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__))
