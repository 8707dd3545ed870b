"""Choose a real background for a clip: from its own split, free of the sounds, and not silent."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from curation.audio.levels import LEVEL_FRAME_S, levels_within
from curation.core.errors import RecipeError
from curation.core.manifest import PARTLY_DISPUTED, Row, heard_s
from curation.core.presence import LACKS, held_classes, presence
from curation.core.seeds import seeded_ranks
from curation.labels.background import DENIAL
from curation.labels.mappings import synonyms_of
from curation.steps.base import Context, measured_by_origin

Levels = NDArray[np.float32]
SILENT_DB = -75.0
MAX_SILENT_SHARE = 0.1
MAX_DRAWS = 200
_COLUMNS = [
    *(
        "clip_id",
        "origin_id",
        "label",
        "classes",
        "unknown_classes",
        "labels",
        "group",
        "split",
        "ops",
        "scene",
    ),
    *("start_s", "end_s", "offset_s", "duration_s", "events", "unsure", "source_events"),
    *("licence", "background_groups", "verdict", "suggested"),
]


@dataclass(frozen=True)
class Background:
    stretch: str  # `<origin id>@<first frame>+<frames>`, which the renderer can read.
    classes: list[str]
    sounds: list[str]  # Those of its classes that a mix then holds too.
    group: str
    licence: str | None
    levels_db: Levels
    background_class: str

    def mixed_into(self, clip: Row) -> Row:
        """What a row inherits from its background. If one licence is unstated, so is the mix's."""
        terms = clip["licence"] and self.licence and {*clip["licence"].split(" AND "), self.licence}
        classes = held_classes([*clip["classes"], *self.sounds], self.background_class)
        return {
            "label": classes[0],
            "classes": classes,
            "background_groups": [*(clip.get("background_groups") or []), self.group],
            "licence": " AND ".join(sorted(terms)) if terms else None,
        }


@dataclass(frozen=True)
class BackgroundRule:
    """Which clips may be backgrounds, and how they are drawn."""

    classes: tuple[str, ...]
    sought: re.Pattern[str]  # Labels that sound like a class, whatever the recipe makes of them.
    background_class: str
    adds_classes: bool
    rate_hz: int
    seed: int

    @classmethod
    def of(cls, names: Sequence[str], context: Context) -> Self:
        """For the classes that a step names or, by default, the background class."""
        for name in names:
            context.require_class(name)
        classes = tuple(names or filter(None, [context.background_class]))
        rules = context.classes.rules if context.classes else {}
        terms = [
            term.rpartition(":")[2]
            for name, rule in rules.items()
            if name not in (*classes, context.background)
            for term in (name, *rule.any, *rule.all)
        ]
        is_released = context.draws_by_label  # Version 1 looked for sirens, whatever the classes.
        sought = _words_pattern(["siren"] if is_released else terms)
        return cls(
            classes,
            sought,
            context.background,
            not is_released,
            context.audio.rate_hz,
            context.seed,
        )

    def allows(self, clip: Row) -> bool:
        """Whether a clip surely lacks every other class."""
        timed = (event["label"] for event in clip["events"] or [])
        named = {*clip["classes"], *(clip["unknown_classes"] or []), *timed}
        if clip["unsure"] or clip.get("suggested") or clip.get("verdict") == PARTLY_DISPUTED:
            return False
        if (others := list(named - set(self.classes))) and (presence(clip, others) != LACKS).any():
            return False
        labels = [event["label"] for event in clip["source_events"] or []] + clip["labels"]
        return not any(map(self._names_a_sound, labels))

    def _names_a_sound(self, label: str) -> bool:
        """As "police_car" does of a siren, and "NoSiren" and "siren-free" do not."""
        found = self.sought.search(label)
        is_denied = found and DENIAL.search(label[: found.start()])
        return bool(found and not is_denied and not label.casefold().endswith("free"))


def _words_pattern(terms: Iterable[str]) -> re.Pattern[str]:
    """Finds a term or a synonym in a label. A short one must be a word: "car" is not in "scary"."""
    patterns = ["(?!)"]
    for word in {word for term in terms for word in synonyms_of(term)}:
        pattern = ".?".join(map(re.escape, re.split(r"[\s_-]+", word)))
        patterns.append(pattern if len(word) > 4 else rf"(?<![a-z]){pattern}s?(?![a-z])")
    return re.compile("|".join(patterns), re.IGNORECASE)


def described(clips: pa.Table) -> list[str]:
    """The columns that mixing and augmenting read or change."""
    return [name for name in _COLUMNS if name in clips.column_names]


def envelopes(clips: pa.Table) -> dict[str, Levels]:
    levels = measured_by_origin(clips, "levels")
    return {origin_id: np.frombuffer(data, np.float32) for origin_id, data in levels.items()}


def own_levels(clip: Row, levels: Mapping[str, Levels]) -> Levels | None:
    """A row's envelope, unless an operation has made it differ from its origin's."""
    if clip["origin_id"] not in levels or any(
        op["op"] != "cut" for op in json.loads(clip["ops"] or "[]")
    ):
        return None
    return levels_within(
        levels[clip["origin_id"]], clip["offset_s"], clip["offset_s"] + heard_s(clip)
    )


class BackgroundPool:
    """The usable backgrounds of one split."""

    def __init__(
        self, clips: Iterable[Row], levels: Mapping[str, Levels], rule: BackgroundRule
    ) -> None:
        self._backgrounds: list[Background] = []
        self._rate_hz = rate_hz = rule.rate_hz
        tickets: list[str] = []
        for clip in clips:
            levels_db = own_levels(clip, levels)
            if levels_db is None or not rule.allows(clip) or levels_db.max() < SILENT_DB:
                continue
            first, frames = round(clip["offset_s"] * rate_hz), round(heard_s(clip) * rate_hz)
            background = Background(
                f"{clip['origin_id']}@{first}+{frames}",
                clip["classes"],
                clip["classes"] if rule.adds_classes else [],
                clip["group"],
                clip["licence"],
                levels_db,
                rule.background_class,
            )
            # A long recording has more to offer, but must not crowd out the others.
            count = 8 * min(8, math.ceil(heard_s(clip) / 10))
            self._backgrounds += [background] * count
            tickets += [f"{clip['clip_id']}/{number}" for number in range(count)]
        # Tickets stand on a ring, so adding or losing a background changes few other draws.
        ranks = seeded_ranks(pa.array(tickets, pa.string()), rule.seed, "backgrounds")
        self._order = np.argsort(ranks)
        self._ring = ranks[self._order] / 2.0**64

    def __bool__(self) -> bool:
        return bool(self._backgrounds)

    def draw(
        self, rng: np.random.Generator, duration_s: float, spans_s: Sequence[Sequence[float]] | None
    ) -> tuple[Background, int, Levels]:
        """A background, the frame to start from, and its envelope under the clip."""
        count = math.ceil(duration_s / LEVEL_FRAME_S)
        for _ in range(MAX_DRAWS):
            place = np.searchsorted(self._ring, rng.random()) % len(self._ring)
            background = self._backgrounds[self._order[place]]
            first = int(rng.random() * max(1, len(background.levels_db) - count))
            levels_db = np.resize(background.levels_db[first : first + count], count)
            sounding = [levels_within(levels_db, *span) for span in spans_s or ()]
            if all(
                np.mean(part < SILENT_DB) <= MAX_SILENT_SHARE
                for part in [levels_db, *sounding]
                if len(part)
            ):
                return background, round(first * LEVEL_FRAME_S * self._rate_hz), levels_db
        raise RecipeError("the backgrounds are mostly silence. Add some with continuous sound.")
