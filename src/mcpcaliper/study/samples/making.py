"""A study of the sample servers, made by the stages that make any other."""

import contextlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from mcpcaliper.model.errors import InputError, UnfinishedError
from mcpcaliper.model.study import SAMPLE_SOURCE, Run
from mcpcaliper.probe.options import ProbeOptions
from mcpcaliper.store.database import FILE_NAME, Store
from mcpcaliper.study.census import take_census
from mcpcaliper.study.draw import make_draw
from mcpcaliper.study.probing.coordinator import Watcher
from mcpcaliper.study.probing.plan import ProbePlan
from mcpcaliper.study.probing.run import probe_draw
from mcpcaliper.study.samples.catalog import SAMPLES
from mcpcaliper.study.samples.serving import serving

SITE = "site"
TOOL_LISTS = "tool-lists"


def study_samples(store: Store, watcher: Watcher) -> tuple[Run, Run]:
    """Census, draw and two runs, between which one server makes a release."""
    plan = ProbePlan(options=ProbeOptions(allow_private=True))
    with serving() as host:
        dump = store.folder / SAMPLE_SOURCE
        dump.write_text("".join(json.dumps(row) + "\n" for row in host.rows()), encoding="utf-8")
        take_census(store, dump=str(dump))
        make_draw(store, frame="remote", seed=1)
        first = probe_draw(store, plan, watcher=watcher)
        host.released = True
        return first, probe_draw(store, replace(plan, again=True), watcher=watcher)


def save_tool_lists(folder: Path) -> None:
    """For trying `scan` and `diff` when the servers have stopped."""
    (folder / TOOL_LISTS).mkdir()
    for sample in SAMPLES:
        for name, tools in ((sample.name, sample.tools), (f"{sample.name}-next", sample.later_tools)):
            if tools:
                text = json.dumps({"tools": tools}, indent=2) + "\n"
                (folder / TOOL_LISTS / f"{name}.json").write_text(text, encoding="utf-8")


@contextlib.contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """A draft, whose content moves into the new or empty `folder` if the block ends well. Raises `InputError`."""
    try:
        existed = folder.exists()
        if existed and (not folder.is_dir() or any(folder.iterdir())):
            what = "holds a study already" if (folder / FILE_NAME).exists() else "is not an empty folder"
            raise InputError(f"{folder} {what}, and is left as it is. Name a new folder")
        folder.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=".mcpcaliper-draft-", dir=folder))
        try:
            yield draft
            for entry in list(draft.iterdir()):
                entry.rename(folder / entry.name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            if not existed and not any(folder.iterdir()):
                folder.rmdir()
    except UnfinishedError as error:  # whose advice is to resume, and the draft is gone
        reason = str(error).partition("\n")[0].partition(". What was stored")[0]
        raise UnfinishedError(f"the sample study was not made, and nothing was kept: {reason}") from error
    except OSError as error:
        raise InputError(f"cannot make a study in {folder}: {error.strerror or error}") from None
