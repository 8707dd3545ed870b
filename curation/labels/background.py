"""Which class is the background: the audio that lacks every sound."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from curation.core.manifest import BACKGROUND
from curation.core.spelling import folded, spelt_as

USUAL_NAMES = (BACKGROUND, "other", "others")
_NOT = "(?:no|non|not|without)"
DENIAL = re.compile(rf"(?<![a-z]){_NOT}(?![a-z])", re.IGNORECASE)  # As a word of its own.
_NEGATION = re.compile(rf"{_NOT}[\W_]*(.+)|(.+?)[\W_]*free")


def background_class(recipe: Mapping[str, Any], labels: Collection[str]) -> str:
    """For a recipe as a lock holds it, and the labels of its clips. No clip need be of it."""
    steps = {kind: settings for step in recipe["steps"] for kind, settings in step.items()}
    rules = steps.get("classes", {})
    names = sorted(rules or labels)
    candidates = [
        spelt_as(recipe.get("background") or "", names),
        steps.get("window", {}).get("background"),
        *(
            name
            for name, rule in rules.items()
            if BACKGROUND in (folded(label.rpartition(":")[2]) for label in rule["any"])
        ),
        *(name for name, rule in rules.items() if rule["rest"]),
        *(name for usual in USUAL_NAMES for name in names if folded(name) == usual),
        *negations(names),
        *(name for name in names if len(names) == 2 and folded(name).startswith("negative")),
    ]
    return next(filter(None, candidates), BACKGROUND)


def negations(labels: Collection[str]) -> list[str]:
    """Those that deny another of them, as `NoSiren` and `siren-free` do `siren`."""
    keys = set(map(folded, labels))
    matches = {label: _NEGATION.fullmatch(folded(label)) for label in labels}
    return [label for label, it in matches.items() if it and (it[1] or it[2]) in keys]
