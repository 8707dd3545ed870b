"""Score and decide on blocks that may have gaps between them."""

import time
from dataclasses import replace
from typing import NamedTuple

from detector.live.ring import Block
from detector.runtime.decision import Decider, Detection
from detector.runtime.info import DecisionSettings
from detector.runtime.model import Model
from detector.runtime.scorer import Scorer


class Inference(NamedTuple):
    """What one frame took."""

    frame_s: float  # The audio that the model was given.
    processing_s: float  # To resample, score and decide.


class Stretch:
    """Unbroken audio, treated as `scan` treats a file, but timed from the start of listening."""

    def __init__(
        self, first: Block, model: Model, settings: DecisionSettings, growth: float
    ) -> None:
        self.decider = Decider(model.info.labels, settings)
        self.last = first
        self.inferences: list[Inference] = []  # Those of the last block.
        self.is_idle = False  # Whether the last score is so low that no event is near.
        self._idle_below = model.info.idle_below
        self._scorer = Scorer(model, first.rate_hz, growth=growth)
        self._origin_s = first.start_s
        self._frames = 0
        self._unbilled_s = 0.0  # Spent on blocks that completed no frame.
        _, window, _ = model.info.window_limits
        self._overlap_s = (window - model.info.hop_samples) / model.info.rate_hz

    @property
    def has_scores(self) -> bool:
        """Whether there have been enough frames to smooth."""
        return self._frames >= self.decider.settings.smoothing_frames

    def push(self, block: Block, settings: DecisionSettings) -> list[Detection]:
        self.last = block
        self.decider.settings, self._scorer.threshold = settings, settings.threshold
        started_s = time.perf_counter()
        frames = self._scorer.push(block.samples)
        self._frames += len(frames)
        detections = self.decider.push(frames) if len(frames) else []
        if len(frames):
            self.is_idle = frames.scores[-1].max() < min(self._idle_below, settings.threshold / 2)
        self._unbilled_s += time.perf_counter() - started_s
        self.inferences = [
            Inference(new_s + self._overlap_s, self._unbilled_s / len(frames))
            for new_s in (frames.end_s - frames.start_s).tolist()
        ]
        if self.inferences:
            self._unbilled_s = 0.0
        return [self._placed(detection) for detection in detections]

    def finish(self) -> list[Detection]:
        """Score what is left, and end any open event where the audio ends."""
        detections = self.decider.push(self._scorer.flush()) + self.decider.flush()
        return [self._placed(detection) for detection in detections]

    def wall_s(self, time_s: float) -> float:
        """From the latest block, so that a sound card's drift and a clock's steps are followed."""
        return self.last.wall_s + time_s - self.last.start_s

    def _placed(self, found: Detection) -> Detection:
        return replace(
            found,
            onset_s=self._origin_s + found.onset_s,
            offset_s=None if found.offset_s is None else self._origin_s + found.offset_s,
            detected_s=self._origin_s + found.detected_s,
        )
