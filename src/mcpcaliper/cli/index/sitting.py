"""What `index run` and the stages' commands share."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator, Sequence

from mcpcaliper.cli.consent import confirm
from mcpcaliper.cli.output import Output, Progress, warn
from mcpcaliper.index.config import IndexConfig
from mcpcaliper.index.config_file import load_config
from mcpcaliper.index.schedule import Scheduler
from mcpcaliper.index.stages import SITE
from mcpcaliper.model.errors import InputError, UnfinishedError
from mcpcaliper.model.extras import require
from mcpcaliper.model.text import plural
from mcpcaliper.report.document import dumps
from mcpcaliper.store.database import FILE_NAME, Store, open_study


def sit(
    *,
    file: str,
    yes: bool,
    allow_private: bool,
    dry_run: bool,
    format_: str,
    output: str | None,
    verbosity: int,
    until: str | None = None,
    alone: str | None = None,
    again: bool = False,
) -> int:
    out = Output(output)
    config = load_config(file)
    for module in ("pydantic", "tomlkit"):
        require(module, "study")
    if (alone or until or SITE) == SITE:
        require("scipy", "study")  # now, and not after hours of measuring
    from mcpcaliper.index.view import read_index
    from mcpcaliper.report.index import index_document, index_text

    with _opened(config, dry=dry_run) as store:
        terminal = _Terminal(config, store, yes=yes)
        scheduler = Scheduler(config, store, terminal, allow_private=allow_private, dry=dry_run)
        sitting = scheduler.run_alone(alone, again=again) if alone else scheduler.run_due(until, again=again)
        if isinstance(sitting.error, InputError):
            raise sitting.error
        view = read_index(store, config)
        if format_ == "json":
            out.write(dumps(index_document(view, sitting, verbose=verbosity > 0)))
        else:
            text = index_text(view, sitting, width=out.width, color=out.color, verbose=verbosity > 0)
            out.write(text, for_terminal=True)
    if isinstance(sitting.error, UnfinishedError):
        raise sitting.error
    return 0


@contextlib.contextmanager
def _opened(config: IndexConfig, *, dry: bool) -> Iterator[Store]:
    with contextlib.ExitStack() as stack:
        unstarted = dry and not (config.folder / FILE_NAME).is_file()
        folder = stack.enter_context(tempfile.TemporaryDirectory()) if unstarted else config.folder
        yield stack.enter_context(open_study(folder, "create"))


class _Terminal:
    def __init__(self, config: IndexConfig, store: Store, *, yes: bool) -> None:
        self._config, self._store, self._yes = config, store, yes

    def consent(self, stage: str, plan: Sequence[str]) -> None:
        try:
            confirm([f"The {stage} stage will:", *(f"  {line}" for line in plan)], yes=self._yes)
        except InputError as error:
            raise InputError(f"stopped before {stage}, for which {error}") from None

    def say(self, text: str) -> None:
        warn(text)

    @contextlib.contextmanager
    def watch(self, stage: str) -> Iterator[Callable[[int, int | None], None]]:
        with Progress(stage) as progress:
            yield progress.show

    def build_site(self) -> str:
        from mcpcaliper.report.site.index.build import build_index_site

        with Progress("Writing pages") as progress:
            count = build_index_site(self._store, self._config, progress=progress.advance, say=self.say)
        return f"{plural(count, 'server')}. Open {self._config.site / 'index.html'}"
