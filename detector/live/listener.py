"""The live engine: one thread captures, and the caller's thread scores and decides."""

import logging
import socket
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from curation.audio import level_db
from curation.core import AudioError, InputError
from detector.backbones.named import as_model
from detector.live.condition import Condition, InputWatch
from detector.live.messages import LiveEvent, Report, StateChange, Status, timestamp
from detector.live.model_file import ModelFile
from detector.live.outputs import Delivery, NodeInfo, Output, OutputCounts
from detector.live.ring import Block, Ring
from detector.live.sources import BLOCK_S, AudioFile, Playback, Source
from detector.live.stream import Inference, Stretch
from detector.runtime.decision import Detection
from detector.runtime.info import DecisionSettings
from detector.runtime.model import Model
from detector.runtime.scorer import require_scores, require_valid_growth

if TYPE_CHECKING:
    from detector.live.history import History
    from detector.live.history_writer import HistoryWriter
    from detector.live.recorder import Recorder

IDLE_S = 0.6  # The audio that is scored at once while a gated model is far from an event.
_CAPTURE_EXIT_S = 2.0  # A driver that hangs is left behind.

log = logging.getLogger(__name__)


class Listener:
    """Detects in one source, once. Any thread may call `stop`, `status` and `change_settings`.

    The functions in `on_report` and `on_inference` run in the inference thread: keep them quick.
    The `outputs` get the same reports in threads of their own, where they may be slow or fail.
    `settings` may be just some fields, and the others are then each model's own.
    """

    def __init__(
        self,
        source: Source,
        model: Model | ModelFile | str | Path | None = None,
        *,
        settings: DecisionSettings | Mapping[str, float | None] | None = None,
        growth: float = 0.0,
        node: str | None = None,
        recorder: "Recorder | None" = None,
        outputs: Sequence[Output] = (),
        history: "History | None" = None,
    ) -> None:
        self.source = source
        self._model_file = model if isinstance(model, ModelFile) else None
        self.model = model.model if isinstance(model, ModelFile) else as_model(model)
        require_scores(self.model)
        require_valid_growth(self.model, growth)
        self._given_settings = dict(settings or {})
        self.settings = self.initial_settings
        self.growth = growth
        self.node = node or socket.gethostname()
        self.history = history
        self.on_report: list[Callable[[Report], object]] = []
        self.on_inference: list[Callable[[Inference], object]] = []
        self.position_s = 0.0  # The end of the latest block heard.
        self._recorder = recorder
        self._outputs = outputs
        self._delivery = Delivery((), self._node_info())
        self._writer: HistoryWriter | None = None
        self._written_settings: DecisionSettings | None = None
        self._heard_until_s: float | None = None  # In Unix time. None during a gap.
        self._failed_functions: set[int] = set()
        self._ring = Ring()
        self._watch = InputWatch()
        self._condition = Condition("starting")  # As last reported.
        self._stretch: Stretch | None = None
        self._inference: Inference | None = None
        self._open: dict[str, LiveEvent] = {}
        self._last_id = 0
        self._must_stop = False
        self._capture_error: Exception | None = None
        if history:
            history.create()

    def run(self) -> None:
        """Listen until the source ends or `stop` is called. Open events are ended either way."""
        capture = threading.Thread(target=self._capture, name="capture", daemon=True)
        try:
            with ExitStack() as cleanup:  # Each step runs even if another fails, the last first.
                self._start_helpers(cleanup)
                self._watch = InputWatch()
                capture.start()
                cleanup.callback(capture.join, _CAPTURE_EXIT_S)
                cleanup.callback(self._enter, Condition("stopped"))
                if self._recorder:
                    on_saved = self._writer.add_clip if self._writer else None
                    cleanup.enter_context(self._recorder.running(self.source.can_wait, on_saved))
                cleanup.callback(self._end_stretch)
                cleanup.callback(self._ring.close)
                self._consume()
        except AudioError as error:
            raise InputError(f"{self.source.name}: {error}.") from None

    def stop(self) -> None:
        """Takes no lock, so a signal handler may call it."""
        self._must_stop = True

    @property
    def initial_settings(self) -> DecisionSettings:
        """The model's own, but for those that the listener was made with."""
        return self.model.info.decision.changed(**self._given_settings)

    def change_settings(self, **changes: float | None) -> None:
        """Fields of `DecisionSettings`, from the next block on."""
        self.settings = self.settings.changed(**changes)

    @property
    def model_problem(self) -> str | None:
        """Why the model file is not the model in use."""
        return self._model_file.problem if self._model_file else None

    def output_counts(self) -> list[OutputCounts]:
        return self._delivery.counts()

    def status(self) -> Status:
        has_stopped = self._condition.state == "stopped"
        condition = self._condition if has_stopped else self._present_condition()
        stretch, inference = self._stretch, self._inference
        scores = None
        if stretch and condition.state == "listening":
            latest = [round(score, 4) for score in stretch.decider.latest.tolist()]
            scores = dict(zip(stretch.decider.labels, latest, strict=True))
        return Status(
            node=self.node,
            time=timestamp(),
            state=condition.state,
            reason=condition.reason,
            position_s=round(self.position_s, 3),
            scores=scores,
            active=list(self._open),
            level_db=round(level_db(stretch.last.samples), 1) if stretch else None,
            rate_hz=stretch.last.rate_hz if stretch else None,
            frame_ms=round(1000 * inference.frame_s, 1) if inference else None,
            inference_ms=round(1000 * inference.processing_s, 3) if inference else None,
            overruns=self._ring.overruns,
            dropped_s=round(self._ring.dropped_s, 3),
            late_s=round(self._watch.late_s, 1),
            settings=self.settings.model_dump(),
        )

    def _start_helpers(self, cleanup: ExitStack) -> None:
        """The threads that do what detection must not wait for."""
        with ExitStack() as history:
            if self.history:
                from detector.live.history_writer import writing

                self._writer = history.enter_context(writing(self.history))
                self._last_id = self._writer.last_id
            self._delivery = Delivery(self._outputs, self._node_info())
            cleanup.callback(self._delivery.flush, lambda: self._must_stop)
            cleanup.push(history.pop_all())  # It closes first, as a flush can outlast a shutdown.
        if self._model_file:
            cleanup.enter_context(self._model_file.watching(self.growth))

    def _node_info(self) -> NodeInfo:
        return NodeInfo(self.node, self.model.info.name, self.model.info.labels)

    def _capture(self) -> None:
        try:
            self.source.capture(self._ring)
        except Exception as error:  # Raised in the caller's thread, after the audio before it.
            self._capture_error = error
        finally:
            self._ring.close()

    def _consume(self) -> None:
        is_recording = isinstance(self.source, AudioFile | Playback)
        while not self._must_stop and (blocks := self._next_blocks()) is not None:
            self._follow_changes()
            for block in blocks:
                if self._must_stop:
                    return
                self._hear(block)
            if not blocks:
                self._enter(self._present_condition())
                # A recording that was merely held up goes on where it stopped.
                if self._condition.state == "no audio" and not is_recording:
                    self._end_stretch()
        if self._capture_error:
            raise self._capture_error

    def _next_blocks(self) -> list[Block] | None:
        """Waking up costs more than scoring, so it sleeps longer while no event is near."""
        wanted_s = IDLE_S - BLOCK_S / 2 if self._stretch and self._stretch.is_idle else 0.0
        return self._ring.take(wanted_s + 2 * BLOCK_S, wanted_s)

    def _follow_changes(self) -> None:
        """Take up a new model, and note it and new settings in the history."""
        if self._model_file and (model := self._model_file.model) is not self.model:
            self._end_stretch()
            changes = dict(set(self.settings) - set(self.initial_settings))
            before, self.model = self._node_info(), model
            self.settings = self.initial_settings.changed(**changes)
            if self._node_info() != before:
                self._delivery.put(self._node_info())
        if self._writer and self.settings is not self._written_settings:
            self._written_settings = self.settings
            self._writer.add_settings(self._written_settings, self.model)

    def _hear(self, block: Block) -> None:
        if self._stretch and not block.follows(self._stretch.last):
            self._end_stretch()
        stretch = self._stretch or Stretch(block, self.model, self.settings, self.growth)
        missing_s = block.start_s - self.position_s
        self._stretch, self.position_s = stretch, block.end_s
        detections = stretch.push(block, self.settings)
        self._watch.hear(block)  # After the scoring, so that a slow model is not taken for a stall.
        self._enter(self._present_condition())
        if self._writer:
            self._note_gap(self._writer, block, missing_s)
        for detection in detections:
            self._announce(detection, stretch)
        for inference in stretch.inferences:
            self._inference = inference
            for observe in self.on_inference:
                observe(inference)
        if self._recorder:
            self._recorder.hear(block)

    def _note_gap(self, writer: "HistoryWriter", block: Block, missing_s: float) -> None:
        """Audio can also be lost too briefly to change the state."""
        if self._heard_until_s and missing_s > BLOCK_S / 10:
            writer.start_gap(block.wall_s - missing_s, "Audio was dropped.")
            self._heard_until_s = None
        if self._condition.state == "listening":
            if not self._heard_until_s:
                writer.end_gap(block.wall_s)
            self._heard_until_s = block.wall_s + block.duration_s

    def _end_stretch(self) -> None:
        stretch, self._stretch = self._stretch, None
        if stretch:
            for detection in stretch.finish():
                self._announce(detection, stretch)
            if self._recorder:
                self._recorder.flush()

    def _announce(self, found: Detection, stretch: Stretch) -> None:
        if found.offset_s is None:
            self._last_id += 1
            event = self._open[found.label] = LiveEvent(
                node=self.node,
                time=timestamp(),
                id=self._last_id,
                label=found.label,
                score=found.score,
                onset_s=found.onset_s,
                offset_s=None,
                onset_time=timestamp(stretch.wall_s(found.onset_s)),
                detected_s=found.detected_s,
            )
        else:
            started = self._open.pop(found.label)
            event = replace(started, time=timestamp(), score=found.score, offset_s=found.offset_s)
        if self._recorder:
            self._recorder.mark(event)
        if self._writer:
            self._writer.add_event(event, self.model)
        self._report(event)

    def _present_condition(self) -> Condition:
        stretch = self._stretch
        has_scores = bool(stretch and stretch.has_scores)
        return self._watch.condition(self._ring.problem, has_scores=has_scores)

    def _enter(self, condition: Condition) -> None:
        if condition == self._condition:
            return
        self._condition = condition
        if self._writer and condition.state == "no audio":
            self._writer.start_gap(self._heard_until_s or time.time(), condition.reason or "")
            self._heard_until_s = None
        self._report(StateChange(node=self.node, time=timestamp(), **condition._asdict()))

    def _report(self, report: Report) -> None:
        self._delivery.put(report)
        for receive in self.on_report:
            try:
                receive(report)
            except Exception:
                if id(receive) not in self._failed_functions:
                    self._failed_functions.add(id(receive))
                    log.exception("A function in `on_report` failed. Detection goes on.")
