"""The `streaming` and `e2panns` kinds: a search over trials, and the export of the best."""

import logging
import math
import multiprocessing
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from pydantic import Field
from torch import Tensor
from torch.utils.data import DataLoader

from curation.core import Config, InputError, RecipeError, abridge
from curation.io import sha256
from detector.backbones.named import load_model
from detector.runtime.info import DecisionSettings, Provenance
from detector.training.calibration import Calibration
from detector.training.networks.e2panns import E2PannsNetwork, load_published, outputs_for
from detector.training.networks.examples import Batches, ExampleSampler
from detector.training.networks.muon import Float32Muon
from detector.training.networks.streaming import StreamingNetwork, load_exported
from detector.training.networks.targets import Batch, batch_loss, clip_targets
from detector.training.recipe import E2Panns, Streaming, TrainingRecipe, Trial
from detector.training.registry import ModelKind, OnnxModel, TrainingJob
from detector.training.run import CHECKPOINTS, Fit, Run
from detector.training.torch_loop import (
    Task,
    best_of,
    load_weights,
    read_tensors,
    run_task,
    save_tensors,
    validate,
)
from detector.training.torch_network import Calibrated, Network, exported, shortest_input

WARM_UP_SHARE = 0.03
PLATEAU_FROM_STEP, PLATEAU_TO_SHARE = 50, 0.5
FINAL_RATE_SHARE = 0.01
SAMPLE_FILE, SAMPLE_CLIPS = "validation-sample.pt", 64

logger = logging.getLogger(__name__)


class Outcome(Trial):
    """A trial's settings, and its best round on the validation clips."""

    step: int
    calibrations: tuple[Calibration, ...]


class Details(Config):
    model: Streaming | E2Panns
    decision: DecisionSettings
    trials: tuple[Outcome, ...]
    best: Outcome
    checkpoint: str = Field(pattern=r"^[\w-]+\.pt$")  # The best trial's, in `CHECKPOINTS`.
    softmax: bool = False  # Whether E2PANNs was trained with its published score.


class NetworkKind(TrainingRecipe, ModelKind):
    def fit(self, job: TrainingJob) -> Fit:
        starting_weights, trials, results = self._starting_weights(), self.trials(), []
        corpus = job.corpus(self.model.rate_hz)
        examples = ExampleSampler(self, corpus)
        # So that a run which learnt E2PANNs's sigmoid is not resumed.
        score = ["softmax"] * isinstance(self.model, E2Panns)
        with torch_to_ourselves(self):
            for number, trial in enumerate(trials, start=1):
                task = NetworkTask(examples, trial, job)
                where = f"{number} of {len(trials)} on the {task.device.upper()}"
                logger.info("Trial %s: %s", where, trial)
                path = job.checkpoint(
                    starting_weights, str(number), *score, ignoring=["start_from"]
                )
                kept = best_of(run_task(task, path))
                outcome = Outcome(**dict(trial), step=kept.after, calibrations=kept.calibrations)
                results.append((kept, outcome, path.name))
        _save_sample(examples, job.folder / SAMPLE_FILE)
        ranked = sorted(results, key=lambda result: result[0].validation_loss)
        _, best, checkpoint = ranked[0]
        pairs = zip(corpus.labels, best.calibrations, strict=True)
        if unchecked := [label for label, calibration in pairs if calibration.f1 is None]:
            logger.warning("Not calibrated, for want of validation clips: %s.", abridge(unchecked))
        details = Details(
            model=self.model,
            decision=self.decision,
            trials=tuple(outcome for _, outcome, _ in results),
            best=best,
            checkpoint=checkpoint,
            softmax=bool(score),
        )
        lines = (f"{outcome}: best at step {kept.after:,}, {kept}." for kept, outcome, _ in ranked)
        fit = Fit.of(corpus, "Kept " + "\nTried ".join(lines), **details.model_dump(mode="json"))
        earlier = [load_model(self.start_from).info.provenance] if self.start_from else []
        return fit.model_copy(update={"provenance": Provenance.of_all([*earlier, fit.provenance])})

    @classmethod
    def export(cls, run: Run) -> OnnxModel:
        details = run.details_as(Details)
        config, best = details.model, details.best
        with torch.random.fork_rng(devices=[]):
            network = new_network(config, run.labels, best.dropout, details.softmax).eval()
        load_weights(network, run.folder / CHECKPOINTS / details.checkpoint)
        hop = network.frame_samples or shortest_input(network)
        windows: dict[str, Any] = {}
        if isinstance(config, E2Panns):
            longest = max(hop, round(config.longest_window_s * config.rate_hz))
            windows = {"min_window_samples": hop, "max_window_samples": longest}
        info = run.info(
            {"validation": best.model_dump(mode="json")},
            kind="windowed" if windows else "streaming",
            rate_hz=config.rate_hz,
            hop_samples=hop,
            front_end=asdict(network.settings),
            decision=details.decision,
            **windows,
        )
        sample = read_tensors(run.folder / SAMPLE_FILE)
        return exported(Calibrated(network, best.calibrations), info, sample)

    def _starting_weights(self) -> str:
        if self.start_from and not self.start_from.is_file():
            raise RecipeError(
                f"start_from: there is no {self.start_from}. Train that model and export it there."
            )
        path = self.model.checkpoint if isinstance(self.model, E2Panns) else self.start_from
        if path and not path.is_file():
            raise InputError(f"{path}: there is no such checkpoint. Check the path.")
        return sha256(path) if path else ""


class NetworkTask(Task):
    can_be_lengthened, max_gradient_norm = False, 2.0

    def __init__(self, examples: ExampleSampler, trial: Trial, job: TrainingJob) -> None:
        super().__init__(examples.recipe.seed, job.device)
        self._examples, self._trial, self._jobs = examples, trial, job.jobs
        self._recipe = recipe = examples.recipe
        self.steps, self.steps_per_round = recipe.steps, recipe.validate_every
        self.seed_torch("torch", "weights")
        self.network = new_network(recipe.model, examples.corpus.labels, trial.dropout)
        if isinstance(recipe.model, E2Panns) and recipe.model.checkpoint:
            load_published(self.network, recipe.model.checkpoint)
        if recipe.start_from:
            load_exported(self.network, examples.corpus.labels, recipe.start_from)
        self.network.to(self.device)
        self.state["hardness"] = torch.zeros(len(examples.corpus.train), dtype=torch.float64)

    def optimisers(self) -> list[torch.optim.Optimizer]:
        rate, decay = self._trial.learning_rate, self._recipe.weight_decay
        matrices = self.network.matrices()
        others = [p for p in self.network.parameters() if all(p is not it for it in matrices)]
        groups = [
            {"params": [p for p in others if p.ndim > 1], "weight_decay": decay},
            {"params": [p for p in others if p.ndim <= 1], "weight_decay": 0},
        ]
        adam = torch.optim.AdamW(groups, rate, fused=True)
        if not matrices:
            return [adam]
        muon = torch.optim.Muon if self.has_fast_bfloat16 else Float32Muon
        return [adam, muon(matrices, rate, decay, adjust_lr_fn="match_rms_adamw")]

    def rate_share(self, step: int) -> float:
        done = step / self.steps
        match self._recipe.schedule:
            case "constant":
                return 1
            case "exponential":
                return math.pow(FINAL_RATE_SHARE, done)
            case "plateau":
                falling = max(FINAL_RATE_SHARE, (1 - done) / (1 - PLATEAU_TO_SHARE))
                return min((step + 1) / PLATEAU_FROM_STEP, 1, falling)
            case "cosine":
                warmth = min(1, (step + 1) / (WARM_UP_SHARE * self.steps))
                return warmth * max(FINAL_RATE_SHARE, (1 + math.cos(math.pi * done)) / 2)

    def batches(self, steps: range) -> Iterable[Batch]:
        """Hardness counts from the next round, so `jobs` changes nothing."""
        self._examples.favour(self.state["hardness"].numpy())
        # Only a fork shares the corpus without copying it. Windows has none, so it uses no workers.
        workers = self._jobs if "fork" in multiprocessing.get_all_start_methods() else 0
        return DataLoader(
            Batches(self._examples, self._trial.batch_size, self.network.frame_samples),
            batch_size=None,
            sampler=steps,
            num_workers=workers,
            multiprocessing_context="fork" if workers else None,
        )

    def training_step(self, batch: Batch) -> Tensor:
        with self.autocast:
            logits, _ = self.network(batch.waveforms.to(self.device))
        smoothing, reward = self._recipe.decision.smoothing_frames, self._recipe.peak_reward
        loss, alarms = batch_loss(logits.float(), batch, smoothing, reward)
        hardness = self.state["hardness"]
        hardness[batch.clips] = (hardness[batch.clips] + alarms.cpu()) / 2
        return loss

    def validation_step(self) -> tuple[float, dict[str, float], Sequence[Calibration]]:
        recipe, labels = self._recipe, self._examples.corpus.labels
        clips = ((it.samples, clip_targets(it, labels)) for it in self._examples.for_validation())
        hop = self.network.frame_samples or shortest_input(self.network)
        smoothing, metrics = recipe.decision.smoothing_frames, {}
        calibrations = validate(self.network, clips, hop, smoothing, recipe.false_alarm_cost)
        if measured := [it for it in calibrations if it.f1 is not None]:
            metrics["average precision"] = fmean(it.average_precision or 0 for it in measured)
            metrics["F1"] = fmean(it.f1 or 0 for it in measured)
        return fmean(it.log_loss for it in calibrations), metrics, calibrations


def new_network(
    config: Streaming | E2Panns, labels: Sequence[str], dropout: float, softmax: bool = True
) -> Network:
    """A network with random weights, drawn from torch's generator."""
    if isinstance(config, Streaming):
        return StreamingNetwork(config, len(labels), dropout)
    return E2PannsNetwork(outputs_for(config, labels), dropout, config.tune == "head", softmax)


def _save_sample(examples: ExampleSampler, path: Path) -> None:
    """Some validation audio of each class, on which export checks the file that it writes."""
    by_truth: dict[bytes, list[Tensor]] = {}
    for example in examples.for_validation():
        alike = by_truth.setdefault(clip_targets(example, examples.corpus.labels).tobytes(), [])
        if len(alike) < SAMPLE_CLIPS:
            alike.append(torch.tensor(example.samples[: examples.length]))
    mixed = [clip for row in zip_longest(*by_truth.values()) for clip in row if clip is not None]
    save_tensors(mixed[:SAMPLE_CLIPS], path)


@contextmanager
def torch_to_ourselves(recipe: TrainingRecipe) -> Iterator[None]:
    """Leave torch's generator and threads as the caller had them."""
    threads = torch.get_num_threads()
    if isinstance(recipe.model, Streaming):
        torch.set_num_threads(1)  # More gain little on so small a network, and change the rounding.
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        torch.set_num_threads(threads)
