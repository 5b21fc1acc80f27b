"""The output folder: built as a draft beside it, then swapped in whole."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from mcpcaliper.model.errors import InputError
from mcpcaliper.store.database import FILE_NAME

MARKER = ".mcpcaliper-site"
_MARKER_TEXT = "mcpcaliper made this folder, and will replace what is in it.\n"


@contextlib.contextmanager
def draft_of(out: Path, study: Path) -> Iterator[Path]:
    """An empty folder that takes the place of `out` if the block ends well. Raises `InputError`."""
    try:
        target = Path(os.path.realpath(out))  # a link stays, and leads to the new site
        _check_replaceable(target, out, study)
        target.parent.mkdir(parents=True, exist_ok=True)
        work = Path(tempfile.mkdtemp(prefix=".mcpcaliper-draft-", dir=target.parent))
        draft = work / "new"  # unlike `work` it gets the user's usual permissions, so a web server can read it
        try:
            draft.mkdir()
            yield draft
            (draft / MARKER).write_text(_MARKER_TEXT, encoding="utf-8")
            _check_replaceable(target, out, study)  # a build takes minutes
            _swap(draft, target, work / "old")
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            with contextlib.suppress(OSError):
                work.rmdir()  # stays if it holds anything that could not be put back
    except OSError as error:
        raise InputError(f"cannot write the site to {out}: {error.strerror or error}") from None


def _check_replaceable(target: Path, out: Path, study: Path) -> None:
    if not target.exists():
        return
    if not target.is_dir():
        raise InputError(f"{out} is a file, and a site needs a folder")
    if _holds(target, study) or _holds(target, study / FILE_NAME):
        raise InputError(f"{out} holds the study, and a site replaces its folder. Name another folder")
    if not (target / MARKER).is_file() and any(target.iterdir()):
        raise InputError(
            f"{out} is not empty and is not a site that mcpcaliper made, so it is left as it is. Name a new folder"
        )
    if _holds(target, Path.cwd()) or os.path.ismount(target):
        raise InputError(
            f"{out} is a mount point or holds the working folder, so it cannot be replaced. Name a folder inside it"
        )
    if other := next(target.glob(f"*/{FILE_NAME}"), None) or next(target.glob(FILE_NAME), None):
        raise InputError(f"{out} holds a study ({other}), and a site replaces its folder. Move the study out first")


def _holds(folder: Path, path: Path) -> bool:
    """By identity, since one folder has several spellings where case does not count."""
    real = Path(os.path.realpath(path))
    return any(place.exists() and place.samefile(folder) for place in (real, *real.parents))


def _swap(draft: Path, target: Path, old: Path) -> None:
    if not target.exists():
        draft.rename(target)
        return
    shutil.copymode(target, draft)
    try:
        target.rename(old)
        draft.rename(target)
    finally:
        if not target.exists():
            old.rename(target)
    # What a host needs is the user's: `.git`, `.nojekyll`, `.htaccess`, a custom domain.
    for entry in list(old.iterdir()):
        if entry.name != MARKER and (entry.name.startswith(".") or entry.name == "CNAME"):
            entry.rename(target / entry.name)
    shutil.rmtree(old, ignore_errors=True)
