"""Compare siren models without touching the evaluation-only recordings.

Run with `SIRENKIT_DATA=corpora python -m benchmarks.detector_development MODEL...`, after
`curate build siren-real`. Its urban clips calibrated the bundled model, and none trained it.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks.detector import (
    RATE_HZ,
    THRESHOLD,
    delay_s,
    false_clips,
    heard,
    mono,
    print_header,
    print_row,
    require_data,
    rows_of,
)
from curation.audio.convert import resample
from curation.audio.mixing import looped, mix_at_snr
from curation.audio.types import Samples
from curation.core.seeds import rng_for
from curation.dataset import open_dataset
from curation.synth import Recording, SceneRanges, draw_scene, render_scene
from detector.backbones.named import load_model

SNR_DB, EXCERPT = (-10, 5), 4 * RATE_HZ
MOVING = SceneRanges(duration_s=4, partial_share=0, closest_m=(10, 200))
# Model-labelled: their spectrograms show speech or one steady tone, though they are called sirens.
NOT_SIRENS = re.compile(r"web_(469|470|471)|game_(074|082|142|143|346|347|348|349|350)")
# A game's air horns come from a siren's loudspeaker, so either answer is fair.
EITHER = ("other", "game")
TRAINED_ON = ("siren", "freesound")

Clips = dict[str, list[Samples]]


def read(path: Path) -> Samples:
    return resample(*mono(path), RATE_HZ)


def clips(data: Path) -> tuple[Clips, Clips]:
    """Sirens and other sounds, by kind."""
    sirens, others = defaultdict(list), defaultdict(list)
    for row in rows_of(data / "development/clips.csv"):
        if NOT_SIRENS.search(row["path"]) or (row["label"], row["kind"]) in (EITHER, TRAINED_ON):
            continue
        samples = read(data / "development" / row["path"])
        if row["label"] == "siren":
            sirens["game loops" if row["kind"] == "game" else "recorded"].append(samples)
        else:
            others["trams" if row["name"] == "tram" else "street"].append(samples)
    for row in open_dataset("out/siren-real", "validation"):
        (sirens["recorded"] if row["label"] == "siren" else others["street"]).append(row["audio"])
    others["alarms and others"] = list(map(read, sorted(data.glob("audioset/clips/*.ogg"))))
    others["voices"] = [read(it)[: 10 * RATE_HZ] for it in sorted(data.glob("voices/s*/*.ogg"))]
    rng, loop = rng_for(0, "development"), Recording(recording_id="loop")
    moved = [
        render_scene(draw_scene(loop, MOVING, rng), RATE_HZ, it) for it in sirens["game loops"]
    ]
    sirens["loops, moving, in noise"] = list(in_noise(moved, others["street"]))
    sirens["recorded, in noise"] = list(in_noise(2 * sirens["recorded"], others["street"]))
    others["voices, in noise"] = list(in_noise(others["voices"], others["street"]))
    return sirens, others


def in_noise(sounds: list[Samples], backgrounds: list[Samples]) -> Iterator[Samples]:
    rng = rng_for(0, "noise")
    for sound in sounds:
        excerpt = looped(sound, int(rng.integers(max(1, len(sound) - EXCERPT))), EXCERPT)
        background = looped(backgrounds[rng.integers(len(backgrounds))], 0, EXCERPT)
        yield mix_at_snr(excerpt, background, rng.uniform(*SNR_DB), None, RATE_HZ).samples


def main() -> None:
    sirens, others = clips(require_data())
    kinds = sirens | others
    truth = np.concatenate([[name in sirens] * len(kind) for name, kind in kinds.items()])
    middles = [it[max(0, len(it) - EXCERPT) // 2 :][:EXCERPT] for it in sirens["recorded"]]
    columns = []
    for model in map(load_model, sys.argv[1:]):
        by_kind = [[heard(model, it, RATE_HZ).scores[0] for it in kind] for kind in kinds.values()]
        scores = np.concatenate(by_kind)
        delays_s = [delay_s(model, *pair) for pair in zip(middles, cycle(others["street"]))]
        columns.append(
            [
                f"{average_precision_score(truth, scores):.3f}",
                false_clips(truth, scores),
                f"{np.median(delays_s):.1f}",
                *(np.sum(np.array(kind) >= THRESHOLD) for kind in by_kind),
            ]
        )
    titles = ["Average precision", "False clips, with 90% found", "Median delay at 0 dB, s"]
    titles += [f"{'Found' if it in sirens else 'False'}: {it}, of {len(kinds[it])}" for it in kinds]
    print_header("", *sys.argv[1:])
    for row in zip(titles, *columns, strict=True):
        print_row(*row)


if __name__ == "__main__":
    main()
