"""One streaming graph in which a cheap network, the gate, decides when a costly verifier runs.

All that it remembers is in its state, so any reader of streaming models runs it, and its scores do
not depend on how a stream is cut into blocks. Its embedding is the gate's.
"""

import math
from collections.abc import Sequence

import numpy as np
import onnx

from detector.graphs.building import Builder
from detector.graphs.heads import add_log_odds, extending
from detector.runtime.model import Model

# In the gate's frames.
OPEN_FRAMES = 6  # It stays open so long after its last high score.
VERIFY_EVERY = 3
GATE_FRAMES, VERIFIER_FRAMES = 2, 2 * VERIFY_EVERY  # Over which each one's log-odds are averaged.
# The gate is often sure of sounds that it has never met, so its say has a limit.
GATE_LOG_ODDS = (-8.0, 5.0)
CLOSED_LOG_ODDS = -3.0  # Stands in for a verifier that did not run.
_END = np.iinfo(np.int64).max


def gated(
    gate: Model,
    verifier: onnx.ModelProto,
    window_samples: int,
    *,
    opens_at: float,
    weight: float,
    scales: Sequence[float],
    shifts: Sequence[float],
) -> onnx.ModelProto:
    """`verifier` takes (windows, samples), and gives only (windows, labels) of log-odds.

    A label's score is sigmoid(scale * log-odds + shift), of which `weight` is the verifier's share.
    """
    graph, lowest = extending(gate), GATE_LOG_ODDS[0]
    labels, state = len(gate.info.labels), _State(graph, np.asarray(gate.initial_state()).size)
    scores = graph.add("Transpose", "scores", perm=[0, 2, 1])
    is_due = _is_due(graph, state, scores, opens_at)
    windows = _windows(graph, state, is_due, gate.info.hop_samples, window_samples)
    verified = _verified(graph, verifier, windows, is_due, labels)
    own = graph.add("Clip", add_log_odds(graph, scores), *map(np.array, GATE_LOG_ODDS))
    own = graph.add("Sub", own, np.array(lowest))
    # Both are kept as their excess over a floor, so that a state of zeros means "nothing yet".
    parts = [
        graph.add("Mul", state.pooled("AveragePool", excess, labels, frames), np.array(share))
        for excess, frames, share in [
            (own, GATE_FRAMES, 1.0 - weight),
            (verified, VERIFIER_FRAMES, float(weight * VERIFY_EVERY)),
        ]
    ]
    by_frame = graph.add("Transpose", graph.add("Add", *parts), perm=[0, 2, 1])
    offsets = np.multiply(scales, closed_log_odds(lowest, weight)) + shifts
    log_odds = graph.add("Add", graph.add("Mul", by_frame, np.array(scales, float)), offsets)
    model = graph.finish({"scores": graph.add("Sigmoid", log_odds), "next_state": state.next()})
    declared = next(it for it in model.graph.input if it.name == "state")
    declared.type.tensor_type.shape.dim[1].dim_value = state.size
    return model


def closed_log_odds(gate_log_odds: float, weight: float) -> float:
    """What the two give together while the gate is closed, before any scale and shift."""
    return (1 - weight) * gate_log_odds + weight * CLOSED_LOG_ODDS


class _State:
    """The gate's own state, and after it the past of each (1, channels, time) tensor."""

    def __init__(self, graph: Builder, size: int) -> None:
        self._graph, self.size = graph, size
        self._latest = ["next_state"]
        graph.feed("state", lambda state: _sliced(graph, state, 0, size, axis=1))

    def take(self, *shape: int) -> str:
        """Follow each call with one of `keep`."""
        start, self.size = self.size, self.size + math.prod(shape)
        flat = _sliced(self._graph, "state", start, self.size, axis=1)
        return self._graph.add("Reshape", flat, np.array([1, *shape]))

    def keep(self, values: str, length: int) -> None:
        self._latest.append(self._graph.add("Flatten", _sliced(self._graph, values, -length, _END)))

    def with_past(self, present: str, channels: int, length: int) -> str:
        joined = self._graph.add("Concat", self.take(channels, length), present, axis=2)
        self.keep(joined, length)
        return joined

    def pooled(self, operator: str, present: str, channels: int, frames: int) -> str:
        """Over each frame and those before it."""
        joined = self.with_past(present, channels, frames - 1)
        return self._graph.add(operator, joined, kernel_shape=[frames])

    def next(self) -> str:
        return self._graph.add("Concat", *self._latest, axis=1)


def _is_due(graph: Builder, state: _State, scores: str, opens_at: float) -> str:
    """(frames,): every few frames from the stream's start, if any label has opened the gate."""
    highest = graph.add("ReduceMax", scores, axes=[1])
    lately = state.pooled("MaxPool", highest, 1, OPEN_FRAMES)
    ones = graph.add("Max", highest, np.array(1.0))
    numbers = graph.add("Add", graph.add("CumSum", ones, np.array(2)), state.take(1, 1))
    phases = graph.add("Mod", graph.add("Round", numbers), np.array(float(VERIFY_EVERY)), fmod=1)
    state.keep(phases, 1)
    is_open = graph.add("GreaterOrEqual", lately, np.array(float(opens_at)))
    is_due = graph.add("And", is_open, graph.add("Equal", phases, np.array(0.0)))
    return graph.add("Reshape", is_due, np.array([-1]))


def _windows(graph: Builder, state: _State, is_due: str, hop: int, length: int) -> str:
    """(windows, samples), which end where the due frames do."""
    hops = -(-length // hop)
    present = graph.add("Unsqueeze", "waveform", np.array([1]))
    rows = graph.add("Reshape", state.with_past(present, 1, hops * hop), np.array([-1, hop]))
    frames = graph.add("Transpose", graph.add("NonZero", is_due))
    spans = graph.add("Gather", rows, graph.add("Add", frames, np.arange(1, hops + 1)))
    whole = graph.add("Reshape", spans, np.array([-1, hops * hop]))
    return _sliced(graph, whole, -length, _END, axis=1)


def _verified(
    graph: Builder, verifier: onnx.ModelProto, windows: str, is_due: str, labels: int
) -> str:
    """(1, labels, frames): the verifier's excess over a closed gate, and 0 where it did not run."""
    due = graph.add("Cast", is_due, to=onnx.TensorProto.INT64)
    is_any = graph.add("Greater", graph.add("Size", windows), np.array(0))
    closed = np.full((1, labels), CLOSED_LOG_ODDS)
    rows = graph.add("Concat", closed, graph.add_call(is_any, verifier, windows, closed), axis=0)
    places = graph.add("Mul", graph.add("CumSum", due, np.array(0)), due)
    excess = graph.add("Sub", graph.add("Gather", rows, places), closed)
    return graph.add("Unsqueeze", graph.add("Transpose", excess), np.array([0]))


def _sliced(graph: Builder, values: str, start: int, end: int, axis: int = 2) -> str:
    return graph.add("Slice", values, *(np.array([it]) for it in (start, end, axis)))
