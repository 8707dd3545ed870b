"""`import`: wrap someone else's ONNX classifier in the model contract."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, compose, helper
from scipy.special import expit, softmax

from curation.audio import Samples
from curation.core import InputError, abridge, suggest
from curation.io import read_table, read_text, replacing, sha256
from curation.labels import DENIAL, negations
from detector.graphs.building import Builder
from detector.graphs.foreign import ForeignModel, Output, Values, listed_labels, probe_sounds
from detector.graphs.saving import model_path, save_model
from detector.runtime.info import (
    FRAMES_PER_WINDOW,
    MAX_SMOOTHING_FRAMES,
    DecisionSettings,
    ModelError,
    ModelInfo,
    Provenance,
)
from detector.runtime.model import Model

WINDOW_S, SMOOTHING_S = 1.0, 0.2
MIN_WINDOW_SAMPLES, MAX_WINDOW_SAMPLES = 256, 2**24
MAX_DIFFERENCE = 0.01  # Half-precision arithmetic differs by a tenth of this.
ACTIVATIONS: dict[str, Callable[[Values], Values]] = {
    "softmax": lambda values: softmax(values, axis=-1),
    "sigmoid": expit,
    "exp": np.exp,
    "none": np.asarray,
}
_FITTING = {
    "probabilities": ("none",),
    "log-probabilities": ("exp", "softmax"),
    "logits": ("softmax", "sigmoid", "exp"),
}
_LABEL_KEYS = ("labels", "id2label", "label2id", "classes", "class_names", "names")
_RATE_KEYS = ("sample_rate", "sampling_rate", "samplerate", "sample_rate_hz", "rate_hz", "sr")
_BACKGROUND = re.compile(r"_*(background([ _-]noise)?|others?|negative|none|nothing)_*")
_NO_SOUND = ("noise", "silence")

logger = logging.getLogger("detector")


@dataclass(frozen=True)
class Imported:
    path: Path
    labels: tuple[str, ...]
    background: str | None
    rate_hz: int
    window_s: float
    frames_per_window: int
    input: str
    output: str
    activation: str
    difference: float  # The largest between its probabilities and the original's, on test sounds.
    warnings: list[str]


def import_model(
    path: str | Path,
    out: str | Path,
    *,
    labels: Sequence[str] | str | Path | None = None,
    rate_hz: int | None = None,
    window_s: float | None = None,
    output: str | None = None,
    activation: str | None = None,
    class_axis: int | None = None,
    background: str | None = None,
) -> Imported:
    """Make a model file of an ONNX classifier of waveforms. What is not given is read from it.

    `labels` names every class in the model's order: a list, text with commas, or a file.
    """
    if Path(path).resolve() == Path(out).resolve():
        raise InputError(f"{out}: this is the original. Choose another --out.")
    if activation not in (None, *ACTIVATIONS):
        raise InputError(f"--activation {activation!r}: {suggest(str(activation), ACTIVATIONS)}")
    out, original = model_path(out), ForeignModel(Path(path))
    classes, rate_hz, warnings = _labels_and_rate(original, labels, rate_hz)
    background = _background(classes, background)
    samples = _window_samples(original, rate_hz, window_s)
    sounds = probe_sounds(samples, rate_hz)
    scores = original.scores_output(sounds, rate_hz, len(classes), output, class_axis)
    original.close()
    logger.info(
        "Its output %s %s holds %s.", scores.name, list(scores.shape), scores.holds or "scores"
    )
    activation = activation or _activation(original, scores, background, warnings)
    if scores.holds and activation not in _FITTING[scores.holds]:
        raise original.error(f"{scores.name} holds {scores.holds}. Leave out --activation.")

    columns = [column for column, name in enumerate(classes) if name != background]
    with np.errstate(all="ignore"):
        probabilities = np.nan_to_num(ACTIVATIONS[activation](scores.values)).clip(0, 1)
    is_exclusive = len(classes) > 1 and np.allclose(probabilities[1:].sum(axis=-1), 1, atol=1e-2)
    if not (background or is_exclusive):  # Sounds that are scored apart can all be absent.
        background = next(it for it in ("other", "none of these") if it not in classes)
    names = tuple(classes[column] for column in columns)
    info = _info(original, scores, names, background, rate_hz, samples)
    expected = probabilities[..., columns]
    if (in_silence := expected[0].max(axis=0)).max() >= info.decision.threshold:
        warnings.append(
            f"It gives {names[in_silence.argmax()]!r} {in_silence.max():.2f} in silence, which is "
            "an event. Check the order of --labels, and name any class of all else as --background."
        )

    input_name = original.input.name
    with replacing(out) as scratch:
        # No name keeps the graph, so its copy of the weights is freed before the check.
        save_model(_wrapped(original, scores, samples, rate_hz, activation, columns), info, scratch)
        difference = _difference(original, scratch, sounds, expected)
    for warning in warnings:
        logger.warning("Warning: %s", warning)
    return Imported(
        path=out,
        labels=names,
        background=background,
        rate_hz=rate_hz,
        window_s=samples / rate_hz,
        frames_per_window=info.frames_per_window,
        input=input_name,
        output=scores.name,
        activation=activation,
        difference=difference,
        warnings=warnings,
    )


def _labels_and_rate(
    original: ForeignModel, labels: Sequence[str] | str | Path | None, rate_hz: int | None
) -> tuple[list[str], int, list[str]]:
    """Those given, or else the metadata's, and a warning where the two disagree."""
    stated, stated_rate = (
        next((original.metadata[key] for key in keys if original.metadata.get(key)), "")
        for keys in (_LABEL_KEYS, _RATE_KEYS)
    )
    own = listed_labels(stated) if stated else []
    own_hz = int(found[1]) if (found := re.fullmatch(r"\s*(\d{4,6})(\.0*)?\s*", stated_rate)) else 0
    classes, rate_hz = (
        _given_labels(labels) if labels else own,
        own_hz if rate_hz is None else rate_hz,
    )
    needed = {"--labels A,B, in the model's order": classes, "--rate-hz, as in training": rate_hz}
    if missing := [option for option, value in needed.items() if not value]:
        raise original.error(f"its metadata does not say enough. Give {', and '.join(missing)}.")
    if not 1_000 <= rate_hz <= 768_000:
        raise InputError(f"--rate-hz {rate_hz}: give samples a second, such as 16000.")
    if faulty := [repr(it) for it, count in Counter(classes).items() if count > 1 or not it]:
        raise InputError(f"Labels are repeated or empty: {abridge(faulty)}. Correct --labels.")
    warnings = []
    if own_hz and own_hz != rate_hz:
        warnings.append(
            f"Its metadata says {own_hz:,} Hz, and --rate-hz {rate_hz:,}, which is used."
        )
    if own != classes and sorted(own) == sorted(classes):
        warnings.append(
            f"Its metadata has another order ({abridge(own)}). That of --labels is used."
        )
    return classes, rate_hz, warnings


def _given_labels(labels: Sequence[str] | str | Path) -> list[str]:
    if isinstance(labels, str) and not labels.lower().endswith((".txt", ".csv", ".json")):
        return [
            name.strip() for name in next(csv.reader(labels.splitlines(), skipinitialspace=True))
        ]
    if not isinstance(labels, str | Path):
        return list(labels)
    if (file := Path(labels)).suffix.lower() == ".csv":
        rows = read_table(file, {"label": ["display_name", "name", "class", "category"]})
        return [row.required("label") for row in rows]
    text = read_text(file)
    if file.suffix.lower() == ".json":
        return listed_labels(text)
    return [line.strip() for line in text.splitlines() if line.strip()]


def _background(classes: list[str], given: str | None) -> str | None:
    if given is not None and given not in classes:
        raise InputError(f"--background: there is no label {given!r}. {suggest(given, classes)}")
    if len(classes) == 1:
        if given:
            raise InputError("--background is the only label, which leaves no sound to find.")
        return None
    named = [name for name in classes if _BACKGROUND.fullmatch(name.casefold())]
    vague = [name for name in classes if DENIAL.match(name) or name.casefold() in _NO_SOUND]
    choices = named, negations(classes), vague
    return given or next((names[0] for names in choices if len(names) == 1), None)


def _window_samples(original: ForeignModel, rate_hz: int, window_s: float | None) -> int:
    fixed = original.fixed_samples
    asked = (WINDOW_S if window_s is None else window_s) * rate_hz
    if fixed and window_s is not None and not abs(asked - fixed) <= 0.01 * fixed:
        raise original.error(
            f"it takes exactly {fixed:,} samples, or {fixed / rate_hz:g} s at {rate_hz:,} Hz. "
            "Leave out --window-s, or correct --rate-hz."
        )
    if not MIN_WINDOW_SAMPLES <= (fixed or asked) <= MAX_WINDOW_SAMPLES:
        raise original.error(
            f"a window of {fixed or asked:,.0f} samples is not from {MIN_WINDOW_SAMPLES} to "
            f"{MAX_WINDOW_SAMPLES:,}. Check {'that it takes audio' if fixed else '--window-s'}."
        )
    about = "a fixed length" if fixed else "any length, which --window-s chooses"
    logger.info("Its input %s takes %s.", original.input.name, about)
    return fixed or round(asked)


def _activation(
    original: ForeignModel, scores: Output, background: str | None, warnings: list[str]
) -> str:
    if scores.holds is None:
        raise original.error(
            f"{scores.name} may hold probabilities or logits. Say which: --activation none for "
            "probabilities, and softmax or sigmoid for logits."
        )
    if scores.holds != "logits":
        return _FITTING[scores.holds][0]
    stated = " ".join(original.metadata.get(key, "") for key in ("activation", "problem_type"))
    if scores.values.shape[-1] == 1 or re.search("sigmoid|multi.?label", stated.lower()):
        return "sigmoid"
    if re.search("softmax|single.?label", stated.lower()):
        return "softmax"
    # A softmax's gradients add up to 0, so its logits stay around 0. Sigmoids learn to say "no".
    rows = scores.values[np.isfinite(scores.values).all(axis=-1)]
    denies_all = bool((rows.max(axis=1) < -1).any()) and not background
    chosen, other = ("sigmoid", "softmax") if denies_all else ("softmax", "sigmoid")
    meaning = {"sigmoid": "sounds that can overlap", "softmax": "one class at a time"}
    warnings.append(
        f"Logits do not say how they were trained. These look like a {chosen}'s, for "
        f"{meaning[chosen]}. For {meaning[other]}, add --activation {other}."
    )
    return chosen


def _info(
    original: ForeignModel,
    scores: Output,
    labels: tuple[str, ...],
    background: str | None,
    rate_hz: int,
    samples: int,
) -> ModelInfo:
    frames = scores.values.shape[1]
    if frames > samples:
        raise original.error(f"{scores.name} has more frames than there are samples. See --output.")
    hop = samples // max(2, frames)
    smoothing = int(np.clip(SMOOTHING_S * rate_hz // hop, 1, MAX_SMOOTHING_FRAMES))
    terms = {key: text for key, text in original.metadata.items() if re.match("licen|author", key)}
    notes = terms | {"imported_sha256": sha256(original.path)}
    return ModelInfo(
        name=original.path.stem.encode(errors="replace").decode(),
        kind="windowed",
        rate_hz=rate_hz,
        window_samples=samples,
        hop_samples=hop,
        labels=labels,
        background=background,
        front_end={FRAMES_PER_WINDOW: frames},
        decision=DecisionSettings(smoothing_frames=smoothing, release_frames=max(2, smoothing)),
        provenance=Provenance(notes=notes),
    )


def _wrapped(
    original: ForeignModel,
    scores: Output,
    samples: int,
    rate_hz: int,
    activation: str,
    columns: list[int],
) -> onnx.ModelProto:
    """The original hears one window at a time, as many a graph fixes or mixes up its batch."""
    inner = original.proto
    body = _for_one_window(original, scores, samples, rate_hz)
    waveform = helper.make_tensor_value_info("waveform", TensorProto.FLOAT, ["batch", samples])
    graph = Builder(
        helper.make_model(
            helper.make_graph([], "sirenkit", [waveform], []),
            opset_imports=inner.opset_import,
            ir_version=max(inner.ir_version, 4),
            functions=inner.functions,
        )
    )
    values = graph.add("Scan", "waveform", body=body, num_scan_inputs=1)
    if activation == "softmax":
        values = graph.add("Softmax", values, axis=2)
    elif activation != "none":
        values = graph.add(activation.title(), values)
    # A front end that divides by the level, or takes its logarithm, gives NaN in digital silence.
    zero, one = np.array(0.0), np.array(1.0)
    values = graph.add("Where", graph.add("IsNaN", values), zero, values)
    values = graph.add("Min", graph.add("Max", values, zero), one)
    kept = graph.add("Gather", values, np.array(columns), axis=2)
    return graph.finish({"scores": kept, "embedding": values})


def _for_one_window(
    original: ForeignModel, scores: Output, samples: int, rate_hz: int
) -> onnx.GraphProto:
    """The original's graph, changed in place to take (samples,) and give (frames, classes)."""
    model, own = original.proto, "original/"
    feeds = original.extra_inputs(samples, rate_hz)
    name, kind = original.input.name, original.input.type.tensor_type.elem_type
    compose.add_prefix(model, own, rename_functions=False, inplace=True)
    nodes, graph = list(model.graph.node), model.graph
    for listed in (graph.node, graph.input, graph.output, graph.value_info):
        del listed[:]
    graph.input.append(helper.make_tensor_value_info("window", TensorProto.FLOAT, [samples]))
    body = Builder(model)
    one, whole = map(np.array, original.input_shapes(samples))
    audio = body.add("Expand", body.add("Reshape", "window", one), whole)
    sources = {key: body.add("Identity", value) for key, value in feeds.items()}
    sources[name] = body.add("Cast", audio, to=kind)
    graph.node.extend(
        helper.make_node("Identity", [it], [own + key]) for key, it in sources.items()
    )
    graph.node.extend(nodes)

    values = body.add("Cast", own + scores.name, to=TensorProto.FLOAT)
    if scores.batch_axis is not None:
        values = body.add("Gather", values, np.array([0]), axis=scores.batch_axis)
    if len(scores.shape) > 1:
        order = sorted(range(len(scores.shape)), key=lambda axis: axis == scores.class_axis)
        values = body.add("Transpose", values, perm=order)
    body.finish({"frames": body.add("Reshape", values, np.array(scores.values.shape[1:]))})
    return compose.add_prefix_graph(graph, "window/", inplace=True)  # Apart from the outer names.


def _difference(original: ForeignModel, file: Path, sounds: Samples, expected: Values) -> float:
    try:
        found = Model(file).run(sounds, None)[0].reshape(expected.shape)
    except ModelError:
        raise original.error(
            "it runs by itself, and not inside a model file. Export it again with opset 17."
        ) from None
    if (difference := float(np.abs(found - expected).max())) > MAX_DIFFERENCE:
        raise original.error(
            f"the imported model differs from it by {difference:.2f}, so nothing was written. If "
            "it is random, as with dropout, export it again in evaluation mode."
        )
    return difference
