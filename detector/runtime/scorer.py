"""The one way from samples to frame scores, for files, datasets and live audio."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import soxr

from curation.audio import Samples, require_finite
from curation.core import AudioError
from detector.runtime.channels import live_to_mono
from detector.runtime.combining import combine
from detector.runtime.frames import Frames
from detector.runtime.framing import Framer, StreamingFramer, WindowFramer
from detector.runtime.info import ModelError, ModelInfo
from detector.runtime.model import Model

MAX_GROWTH = 10.0
MAX_SAMPLE = 2.0**31  # Full scale is 1, but some programs save integers as floats, unscaled.


class Scorer:
    """Scores one stream at `rate_hz`. The frames do not depend on how it is cut into blocks.

    `growth` turns on the adaptive frame of a windowed model: the seconds by which it grows for each
    second at `threshold`, which is the model's own unless given.
    """

    def __init__(
        self,
        model: Model,
        rate_hz: float | None = None,
        *,
        growth: float = 0.0,
        threshold: float | None = None,
        embed: bool = False,
    ) -> None:
        require_valid_growth(model, growth)
        if not embed:
            require_scores(model)
        self.model = model
        self.rate_hz = rate_hz or model.info.rate_hz
        self.threshold = threshold or model.info.decision.threshold
        self._growth = growth
        self._embed = embed
        self.reset()

    def reset(self) -> None:
        """Forget the stream, and count time from 0 again."""
        info = self.model.info
        self._framer = self._new_framer()
        self._to_mono = live_to_mono(self.rate_hz)
        self._resampler = None
        if self.rate_hz != info.rate_hz:
            self._resampler = soxr.ResampleStream(self.rate_hz, info.rate_hz, 1, dtype="float32")

    def push(self, samples: Samples) -> Frames:
        """The frames that these (samples,) or (samples, channels) complete, which may be none."""
        samples = require_sound(np.asarray(samples, np.float32))
        mono = self._to_mono(samples) if samples.ndim == 2 else samples
        return self._joined(self._framer.push(self._resampled(mono)))

    def flush(self) -> Frames:
        """End the stream: score what is left of it, and reset."""
        held = self._resampled(np.empty(0, np.float32), is_last=True)
        frames = self._joined([*self._framer.push(held), *self._framer.flush()])
        self.reset()
        return frames

    def score(self, samples: Samples) -> Frames:
        """All the frames of a whole clip."""
        self.reset()
        return Frames.join([self.push(samples), self.flush()])

    def _resampled(self, mono: Samples, *, is_last: bool = False) -> Samples:
        if self._resampler:
            mono = self._resampler.resample_chunk(np.ascontiguousarray(mono), last=is_last)
        return mono

    def _new_framer(self) -> Framer:
        info = self.model.info
        if info.kind == "ensemble":
            return EnsembleFramer(info, [Scorer(it, info.rate_hz) for it in self.model.members])
        if info.kind == "streaming":
            return StreamingFramer(self.model)
        return WindowFramer(self.model, self._growth, lambda: self.threshold)

    def _joined(self, parts: Iterable[Frames]) -> Frames:
        kept = [part if self._embed else replace(part, embedding=None) for part in parts]
        return Frames.join(kept) if kept else Frames.none(len(self.model.info.labels))


class EnsembleFramer:
    """A frame takes the frame of each member that holds its middle, and waits for the slowest.

    Its embedding is its members' own scores, side by side.
    """

    def __init__(self, info: ModelInfo, scorers: Sequence[Scorer]) -> None:
        self._info = info
        self._scorers = scorers
        self._waiting = [Frames.none(len(scorer.model.info.labels)) for scorer in scorers]
        self._heard = self._scored = 0  # In samples.

    def push(self, samples: Samples) -> Iterator[Frames]:
        self._heard += len(samples)
        self._collect([scorer.push(samples) for scorer in self._scorers])
        known_s = min(part.end_s[-1] if len(part) else 0 for part in self._waiting)
        edges = np.arange(self._scored, self._heard + 1, self._info.hop_samples)
        ready = np.count_nonzero((edges[:-1] + edges[1:]) / 2 / self._info.rate_hz < known_s)
        if ready:
            yield self._combined(edges[: ready + 1].tolist())

    def flush(self) -> Iterator[Frames]:
        self._collect([scorer.flush() for scorer in self._scorers])
        # A stream can be too short to leave a member one sample, and silence then stands in.
        silence = np.zeros(self._info.rate_hz // 100, np.float32)
        pairs = zip(self._waiting, self._scorers, strict=True)
        if self._heard > self._scored:
            self._waiting = [part if len(part) else scorer.score(silence) for part, scorer in pairs]
            starts = range(self._scored, self._heard, self._info.hop_samples)
            yield self._combined([*starts, self._heard])

    def _collect(self, new: Sequence[Frames]) -> None:
        self._waiting = [Frames.join(pair) for pair in zip(self._waiting, new, strict=True)]

    def _combined(self, edges: list[int]) -> Frames:
        edges_s = np.array(edges) / self._info.rate_hz
        middles_s = np.add(edges[:-1], edges[1:]) / 2 / self._info.rate_hz
        scores = []
        for number, part in enumerate(self._waiting):
            rows = np.searchsorted(part.end_s[:-1], middles_s, side="right")
            scores.append(part.scores[rows])
            self._waiting[number] = part[rows[-1] :]
        self._scored = edges[-1]
        return Frames(edges_s[:-1], edges_s[1:], combine(self._info, scores), np.hstack(scores))


def require_sound(samples: Samples) -> Samples:
    """Larger numbers overflow inside a model, which would then take the blame."""
    if (peak := np.abs(require_finite(samples)).max(initial=0)) > MAX_SAMPLE:
        raise AudioError("corrupt", f"the samples reach {peak:.0e}, and full scale is 1")
    return samples


def require_scores(model: Model) -> None:
    if model.info.embedding_only:
        raise ModelError(
            f"{model.info.name} is a backbone, which has an embedding and no scores. Give it a "
            "head with `detector adapt` or `detector train`."
        )


def can_adapt_frames(model: Model) -> bool:
    _, constant, longest = model.info.window_limits
    return model.info.kind == "windowed" and longest > constant


def require_valid_growth(model: Model, growth: float) -> None:
    if not 0 <= growth <= MAX_GROWTH:
        raise ModelError(f"A frame cannot grow by {growth} s a second. Try 0.2 or 0.4.")
    if growth and not can_adapt_frames(model):
        raise ModelError(f"{model.path}: this model's frames cannot grow. Leave the growth at 0.")
