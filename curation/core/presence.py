"""Whether audio holds a class, lacks it, or is unknown. Every reader of labels asks here."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from curation.core.events import Event, merge_overlapping, without
from curation.core.manifest import (
    Indices,
    Mask,
    Row,
    as_lists,
    is_in,
    list_entries,
    to_mask,
    with_columns,
)

HOLDS, LACKS, UNKNOWN = 1.0, 0.0, np.nan  # As a training target spells them.
Presence = NDArray[np.float32]
# What `presence` reads. Only some datasets have `suggested`.
LABEL_COLUMNS = ("classes", "unknown_classes", "events", "unsure", "suggested")
_TOLERANCE_S = 1e-6


def presence(
    clip: Row,
    classes: Sequence[str],
    starts_s: ArrayLike | None = None,
    ends_s: ArrayLike | None = None,
    *,
    min_cover: float = 0.5,
    untimed: float = UNKNOWN,
) -> Presence:
    """`HOLDS`, `LACKS` or `UNKNOWN` for each class: (classes,) or, with times, (times, classes).

    A stretch holds a class whose events cover `min_cover` of it, and is unknown if they only touch
    it. Without `ends_s`, the times are instants. A class that is somewhere in the clip, with no
    event to say where, gets `untimed`.
    """
    events, unsure = clip.get("events") or [], clip.get("unsure") or []
    if starts_s is None:
        doubted = {*(clip.get("unknown_classes") or ()), *(it["label"] for it in events + unsure)}
        whole = [
            HOLDS if name in clip["classes"] else UNKNOWN if name in doubted else LACKS
            for name in classes
        ]
        values = np.array(whole, np.float32)
    else:
        first_s = np.asarray(starts_s, np.float64)
        last_s = first_s + _TOLERANCE_S if ends_s is None else np.asarray(ends_s, np.float64)
        values = np.zeros((len(first_s), len(classes)), np.float32)
        values[:, np.isin(classes, clip.get("unknown_classes") or [])] = UNKNOWN
        values[:, np.isin(classes, untimed_classes(clip))] = untimed
        needed_s = min_cover * (last_s - first_s)
        for name in {event["label"] for event in events + unsure}.intersection(classes):
            own, doubts = ([e for e in it if e["label"] == name] for it in (events, unsure))
            column = values[:, classes.index(name)]
            column[_touched(own + doubts, first_s, last_s) & (column == LACKS)] = UNKNOWN
            covered_s = _covered_s(without(own, doubts), first_s, last_s)
            column[covered_s >= np.maximum(needed_s - _TOLERANCE_S, needed_s / 2)] = HOLDS
    return np.full_like(values, UNKNOWN) if clip.get("suggested") else values


def presence_table(clips: pa.Table, classes: Sequence[str]) -> Presence:
    """`presence` of every whole clip, as (clips, classes), with no Python loop over them."""
    values = np.zeros((len(clips), len(classes)), np.float32)
    for column in ("unknown_classes", "events", "unsure"):
        values[class_entries(clips, classes, column)] = UNKNOWN
    values[class_entries(clips, classes)] = HOLDS
    values[is_suggested(clips)] = UNKNOWN
    return values


def all_class_entries(
    clips: pa.Table, *, by_label: bool = False
) -> tuple[Indices, pa.ChunkedArray]:
    """The row and the name of each class that a clip lists, or only of its `label`."""
    return (np.arange(len(clips)), clips["label"]) if by_label else list_entries(clips["classes"])


def class_entries(
    clips: pa.Table, classes: Sequence[str], column: str = "classes"
) -> tuple[Indices, Indices]:
    """The row, and the place in `classes`, of each mention of one of them in a column."""
    rows, names = list_entries(clips[column])
    places = pc.index_in(names, pa.array(classes, pa.string())).fill_null(-1).to_numpy()
    return rows[places >= 0], places[places >= 0].astype(np.intp)


def listing_any(clips: pa.Table, classes: Sequence[str]) -> Mask:
    """The clips that list one of these classes, be it only as a suggestion."""
    return np.bincount(class_entries(clips, classes)[0], minlength=len(clips)) > 0


def is_suggested(clips: pa.Table) -> Mask:
    """The clips whose labels are a detector's output that nobody has confirmed."""
    if "suggested" not in clips.column_names:
        return np.zeros(len(clips), bool)
    return to_mask(clips["suggested"])


def untimed_classes(clip: Row) -> list[str]:
    """The classes that are somewhere in a clip, with no event to say where."""
    timed = {event["label"] for event in clip.get("events") or []}
    return [name for name in clip["classes"] or [] if name not in timed]


def held_classes(names: Iterable[str | None], background: str | None) -> list[str]:
    """A `classes` cell, whose first is the `label`. The background is there only by itself."""
    held = [name for name in dict.fromkeys(names) if name]
    return [name for name in held if name != background] or held


def with_sounds_first(clips: pa.Table, background: str) -> pa.Table:
    """`held_classes` of every row's `label` and `classes`, with `label` as the first of them."""
    rows, names = list_entries(clips["classes"])
    is_further = to_mask(pc.not_equal(names, clips["label"].take(rows)))
    labelled = np.flatnonzero(to_mask(pc.is_valid(clips["label"])))
    rows = np.concatenate([labelled, rows[is_further]])
    parts = clips["label"].take(labelled).chunks + names.filter(is_further).chunks
    names = pa.chunked_array(parts, pa.string())
    is_sound = ~is_in(names, [background])
    stays = is_sound | (np.bincount(rows[is_sound], minlength=len(clips)) == 0)[rows]
    classes = as_lists(rows[stays], names.filter(stays), len(clips))
    rows, names = list_entries(clips["unknown_classes"])
    is_sound = ~is_in(names, [background])
    unknown = as_lists(rows[is_sound], names.filter(is_sound), len(clips))
    label = pc.list_element(classes, 0)
    return with_columns(clips, classes=classes, label=label, unknown_classes=unknown)


def has_several_classes(clips: pa.Table) -> Mask:
    """The clips of which `label` does not tell all: they hold, or may hold, another class."""
    several = to_mask(pc.greater(pc.list_value_length(clips["classes"]), 1))
    return several | to_mask(pc.greater(pc.list_value_length(clips["unknown_classes"]), 0))


def has_untimed_extras(clips: pa.Table) -> Mask:
    """The clips of which not even `label` and the events together tell all."""
    found = has_several_classes(clips)
    rows = clips.select(["classes", "unknown_classes", "events"]).filter(found).to_pylist()
    found[found] = [
        bool(row["unknown_classes"] or set(untimed_classes(row)) - {row["classes"][0]})
        for row in rows
    ]
    return found


def _covered_s(
    events: list[Event], starts_s: NDArray[np.float64], ends_s: NDArray[np.float64]
) -> NDArray[np.float64]:
    if not events:
        return np.zeros_like(starts_s)
    edges_s = np.array([(e["onset_s"], e["offset_s"]) for e in merge_overlapping(events)])
    totals_s = np.repeat(np.cumsum(np.append(0, np.diff(edges_s))), 2)[1:-1]
    before_end_s, before_start_s = (
        np.interp(it, edges_s.ravel(), totals_s) for it in (ends_s, starts_s)
    )
    return np.asarray(before_end_s - before_start_s)


def _touched(
    events: list[Event], starts_s: NDArray[np.float64], ends_s: NDArray[np.float64]
) -> Mask:
    """An event of no length touches the stretch that it lies in."""
    onsets_s = np.sort([event["onset_s"] for event in events])
    offsets_s = np.sort([max(e["offset_s"], e["onset_s"] + _TOLERANCE_S) for e in events])
    return np.searchsorted(onsets_s, ends_s) > np.searchsorted(offsets_s, starts_s, "right")
