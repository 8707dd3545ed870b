"""The `gated` kind: train the gate, fit the verifier, and calibrate the two together."""

from dataclasses import asdict
from functools import partial
from typing import Annotated, Literal

import numpy as np
import onnx
from pydantic import Field
from scipy.special import logit

from curation.core import Many, require_label, spelt_as
from curation.io import replacing
from detector.graphs.gating import closed_log_odds, gated
from detector.graphs.saving import save_model
from detector.metrics.counts import decimal
from detector.runtime.combining import to_log_odds
from detector.runtime.info import IDLE_BELOW, DecisionSettings, Provenance
from detector.runtime.model import Model
from detector.runtime.scorer import Scorer
from detector.training.calibration import Calibration, calibrate_labels
from detector.training.gated.verifier import (
    BackboneLabels,
    fit_verifier,
    require_backbone,
    small_yamnet,
)
from detector.training.networks.examples import ExampleSampler
from detector.training.networks.fitting import NetworkKind, torch_to_ourselves
from detector.training.networks.targets import clip_targets
from detector.training.recipe import NameOrPath, Streaming, TrainingRecipe
from detector.training.registry import ModelKind, TrainingJob
from detector.training.run import CHECKPOINTS, MODEL_FILE, Fit
from detector.training.trainer import train

# Fixed, so that `opens_at` always means the same, and a new threshold needs no new gate.
GATE_KEYS = {"false_alarm_cost": 3.0, "decision": DecisionSettings(smoothing_frames=3)}
IDLE_SCORE = 0.05  # From here, scores seldom reach 0.5 before an idle listener next wakes.


class Gated(Streaming):
    """The keys of a streaming network describe the gate."""

    kind: Literal["gated"] = "gated"  # type: ignore[assignment]
    backbone: NameOrPath = "yamnet"
    # For a class, the backbone's own labels that mean it.
    backbone_labels: dict[str, Annotated[Many[str], Field(min_length=1)]] = {}  # noqa: RUF012
    opens_at: float = Field(default=0.02, ge=0.001, le=0.5)
    verifier_weight: float = Field(default=0.7, gt=0, le=1)


class GatedRecipe(TrainingRecipe, ModelKind):
    kind = "gated"
    model: Gated = Gated()
    decision: DecisionSettings = DecisionSettings(smoothing_frames=1)  # The model itself averages.

    def fit(self, job: TrainingJob) -> Fit:
        config, meanings = self.model, self.model.backbone_labels
        backbone = require_backbone(config.backbone, config.rate_hz, meanings, job.offline)
        corpus, scratch = job.corpus(config.rate_hz), job.folder / CHECKPOINTS
        meanings = {
            require_label(name, corpus.labels, "backbone_labels: there is no class"): tuple(
                spelt_as(label, backbone.info.labels) for label in labels
            )
            for name, labels in meanings.items()
        }
        corpus.provenance.notes["recipe"]["model"]["backbone"] = backbone.info.name  # No path.
        gate, examples = self._trained_gate(job), ExampleSampler(self, corpus)
        verifier = self._fitted_verifier(job, examples, gate, backbone, meanings)
        window, weight = backbone.info.window_limits[1], config.verifier_weight
        join = partial(gated, gate, verifier, window, opens_at=config.opens_at, weight=weight)
        count, raw = len(corpus.labels), scratch / "uncalibrated.onnx"
        save_model(join(scales=[1] * count, shifts=[0] * count), gate.info, raw)
        fits = self._calibrations(Model(raw), examples)
        closed = np.array(closed_log_odds(logit(config.opens_at), weight))
        idle_below = max(IDLE_SCORE, min(float(it(closed)) for it in fits))
        details = dict(zip(corpus.labels, map(asdict, fits), strict=True))
        sources = [backbone.info.provenance, gate.info.provenance, corpus.provenance]
        provenance = Provenance.of_all([*sources, Provenance(notes={"validation": details})])
        changes = {
            "name": self.name,
            "decision": self.decision,
            "front_end": gate.info.front_end | {IDLE_BELOW: idle_below},
            "provenance": provenance,
        }
        graph = join(scales=[it.scale for it in fits], shifts=[it.shift for it in fits])
        save_model(graph, gate.info.model_copy(update=changes), job.folder / MODEL_FILE)
        lines = (
            f"{label}: validation average precision {decimal(it.average_precision)}, "
            f"F1 {decimal(it.f1)}."
            for label, it in zip(corpus.labels, fits, strict=True)
        )
        fit = Fit.of(corpus, "\n".join(lines), calibrations=details)
        return fit.model_copy(update={"provenance": provenance})

    def gate(self) -> NetworkKind:
        """The recipe of the gate alone."""
        network = Streaming(**self.model.model_dump(include={*Streaming.model_fields} - {"kind"}))
        keys = dict(self) | GATE_KEYS | {"model": network, "report": "none"}
        return NetworkKind.model_construct(None, **keys)

    def _trained_gate(self, job: TrainingJob) -> Model:
        """As a run of its own, which a change to the verifier or the threshold leaves as it is."""
        run = train(
            self.gate(),
            job.folder / "gate",
            datasets=[it.path for it in job.datasets],
            hold_out=job.hold_out,
            device=job.device,
            jobs=job.jobs,
            offline=job.offline,
        )
        return Model(run.model)

    def _fitted_verifier(
        self,
        job: TrainingJob,
        examples: ExampleSampler,
        gate: Model,
        backbone: Model,
        meanings: BackboneLabels,
    ) -> onnx.ModelProto:
        """Kept, as a change to how the two stages are joined or judged needs no new one."""
        inputs = gate.content_id, backbone.content_id, self.model.backbone, repr(meanings)
        path = job.checkpoint(*inputs, ignoring=["model", *GATE_KEYS]).with_suffix(".onnx")
        if not path.exists():
            small, normalised = path.with_name("backbone.onnx"), path.with_name("normalised.onnx")
            if self.model.backbone == "yamnet":
                with torch_to_ourselves(self):
                    backbone = small_yamnet(examples, backbone, meanings, small)
            graph = fit_verifier(examples, gate, backbone, meanings, normalised, job.jobs or None)
            with replacing(path) as scratch:
                scratch.write_bytes(graph.SerializeToString())
        return onnx.load_from_string(path.read_bytes())

    def _calibrations(self, model: Model, examples: ExampleSampler) -> list[Calibration]:
        scorer, labels = Scorer(model), model.info.labels
        clips = (
            (to_log_odds(scorer.score(it.samples).scores), clip_targets(it, labels))
            for it in examples.for_validation()
        )
        return calibrate_labels(clips, self.decision.smoothing_frames, self.false_alarm_cost)
