"""Where a dataset's verdict log is, and the audio that its verdicts kept out of the shards."""

import json
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from curation.core.errors import DatasetError, SirenkitError
from curation.io.cache import Store
from curation.io.files import replacing
from curation.io.judged_clips import remember_other_log
from curation.io.locations import bundled_folder, cache_folder
from curation.io.yaml_file import YamlFile

if TYPE_CHECKING:
    from curation.recipe import Recipe

logger = logging.getLogger("curation")
SUFFIX = ".verdicts.jsonl"
_POINTER = Path(".sirenkit", "verdicts.json")  # Private to this machine, as it holds paths.
_WITHHELD = Path(".sirenkit", "withheld.json")


def log_path(recipe: "Recipe") -> Path:
    """Beside the recipe or, for a bundled one, under manifests/ in the working folder."""
    if recipe.file.path.parent == bundled_folder("recipes"):
        return _begun_from_bundled(recipe.folder / "manifests" / recipe.name / "verdicts.jsonl")
    own = recipe.folder / f"{recipe.name}{SUFFIX}"
    for orphan in _orphans(own):
        fix = "append its lines to" if own.exists() else "rename it to"
        logger.warning(
            "Warning: %s belongs to no recipe here, so its verdicts are not replayed. If this "
            "recipe was renamed, %s %s.",
            *(orphan, fix, own.name),
        )
    return own


def _begun_from_bundled(log: Path) -> Path:
    """A recipe's own verdicts are part of its labels, and the user's go after them."""
    bundled = bundled_folder("manifests") / log.parent.name / log.name
    if bundled.is_file() and not log.exists():
        with replacing(log) as scratch:
            scratch.write_bytes(bundled.read_bytes())
    return log


def _orphans(own: Path) -> list[Path]:
    """The other logs in a folder for which it has no recipe, as a renamed recipe leaves them."""
    logs = {path.name.removesuffix(SUFFIX): path for path in own.parent.glob(f"*{SUFFIX}")}
    logs.pop(own.name.removesuffix(SUFFIX), None)
    for path in own.parent.glob("*.y*ml") if logs else []:
        with suppress(SirenkitError, OSError, AttributeError, TypeError):  # Not a recipe.
            logs.pop(YamlFile.read(path).data.get("name") or path.stem, None)
    return sorted(logs.values())


def remember_log(folder: Path, log: Path, recipe: "Recipe") -> None:
    """Note in a dataset's folder which log its build replayed."""
    pointer = {
        "log": str(log.resolve()),
        "recipe": str(recipe.file.path.resolve()),
        "dataset": str(folder.resolve()),
    }
    with replacing(folder / _POINTER) as scratch:
        scratch.write_text(json.dumps(pointer), encoding="utf-8")


def find_log(folder: str | Path, verdicts: str | Path | None = None) -> Path:
    """`verdicts` if given, or else the log that the dataset's builds replay. It need not exist."""
    if path := verdicts or remembered_log(Path(folder)):
        return Path(path)
    raise DatasetError(
        f"{folder}: it was built elsewhere, or its recipe has moved, so its verdict log is not "
        "known. Build it here again, or name the log with --verdicts."
    )


def log_to_write(folder: str | Path, verdicts: str | Path | None) -> Path:
    """As `find_log`. Another log is noted, so that a node deletes no clip that is judged in it."""
    if verdicts:
        remember_other_log(Path(folder), Path(verdicts))
    return find_log(folder, verdicts)


def remembered_recipe(folder: Path) -> Path | None:
    """The recipe that last built into a folder on this machine."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return Path(json.loads((folder / _POINTER).read_bytes())["recipe"])
    return None


def remembered_log(folder: Path) -> Path | None:
    try:
        pointer = json.loads((folder / _POINTER).read_bytes())
        log, recipe, built_in = (Path(pointer[name]) for name in ("log", "recipe", "dataset"))
    except (OSError, ValueError, KeyError, TypeError):
        return None

    def moved(path: Path) -> Path:
        return (folder / os.path.relpath(path, built_in)).resolve()

    # A project that was moved or copied as a whole keeps to its own log.
    with suppress(ValueError):  # On Windows, no relative path leads to another drive.
        if moved(recipe).is_file() or moved(log).is_file():
            return moved(log)
    return log if recipe.is_file() or log.is_file() else None


def remember_withheld(folder: Path, blobs: dict[str, str]) -> None:
    """Note, by origin, the cached audio of dropped clips: a conflict is settled by listening."""
    with replacing(folder / _WITHHELD) as scratch:
        scratch.write_text(json.dumps(blobs), encoding="utf-8")


def withheld_audio(folder: Path, origin_id: str) -> Path | None:
    store = Store(cache_folder())
    try:
        blob = json.loads((folder / _WITHHELD).read_bytes())[origin_id]
        return store.path("audio", blob) if blob.isalnum() and store.holds("audio", blob) else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None
