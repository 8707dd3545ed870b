"""Gradient steps in rounds, each ending with validation and a checkpoint to resume from."""

import copy
import logging
import math
import pickle
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from pydantic import Field
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR
from tqdm import tqdm

from curation.audio import Samples
from curation.core import Config, InputError, RecipeError
from curation.core.presence import Presence
from curation.core.seeds import rng_for
from curation.io import replacing
from detector.training.calibration import Calibration, calibrate_labels
from detector.training.torch_network import Network, in_whole_hops

CLIPS_AT_ONCE = 16
DIVERGED = "Training has diverged: the scores are not numbers. Lower learning_rate."

Labelled = tuple[Samples, Presence]

logger = logging.getLogger(__name__)


class Round(Config):
    after: int  # In the task's unit.
    training_loss: float
    validation_loss: float
    metrics: dict[str, float] = Field(default_factory=dict)
    calibrations: tuple[Calibration, ...] = ()

    def __str__(self) -> str:
        losses = (
            f"training loss {self.training_loss:.4f}, validation loss {self.validation_loss:.4f}"
        )
        return losses + "".join(f", {name} {value:.3f}" for name, value in self.metrics.items())


class Task(ABC):
    """What a network learns from at each step, and how it is validated."""

    unit, steps_per_unit = "step", 1
    can_be_lengthened = True  # No step depends on how many follow it.
    max_gradient_norm: float | None = None
    network: Network
    steps: int
    steps_per_round: int

    def __init__(self, seed: int, device: str) -> None:
        self.seed, self.device = seed, _chosen_device(device)
        self.state: dict[str, Tensor] = {}  # All else that steps change, for the checkpoint.
        self.has_fast_bfloat16 = has_fast_bfloat16(self.device)
        self.autocast = torch.autocast(self.device, torch.bfloat16, self.has_fast_bfloat16)

    @abstractmethod
    def optimisers(self) -> list[Optimizer]: ...

    def rate_share(self, step: int) -> float:
        """The learning rate at a step, as a share of the optimisers'."""
        return 1

    def batches(self, steps: range) -> Iterable[Any]:
        return steps

    @abstractmethod
    def training_step(self, batch: Any) -> Tensor:
        """The loss."""

    @abstractmethod
    def validation_step(self) -> tuple[float, dict[str, float], Sequence[Calibration]]:
        """The loss, other metrics, and a calibration for each label or for none."""

    def seed_torch(self, *purpose: str | int) -> None:
        torch.manual_seed(rng_for(self.seed, *purpose).integers(2**63))


def run_task(task: Task, checkpoint: Path) -> list[Round]:
    """Train on from `checkpoint`. It and the network end up with the best round's weights."""
    optimisers = task.optimisers()
    step, rounds, best_weights = _restore(task, optimisers, checkpoint)
    first = step
    schedulers = [LambdaLR(it, lambda done: task.rate_share(first + done)) for it in optimisers]
    with tqdm(desc="Training", total=task.steps, initial=step, disable=None) as bar:
        while step < task.steps:
            end = min((step // task.steps_per_round + 1) * task.steps_per_round, task.steps)
            rounds.append(_run_round(task, schedulers, range(step, end), bar))
            if best_of(rounds) is rounds[-1]:
                best_weights = copy.deepcopy(task.network.state_dict())
            step, states = end, [optimiser.state_dict() for optimiser in optimisers]
            progress = task.network.state_dict(), states, task.state
            saved = {"step": step, "rounds": [it.model_dump() for it in rounds]}
            saved["progress"] = progress if step < task.steps or task.can_be_lengthened else None
            save_tensors(saved | {"weights": best_weights}, checkpoint)
    task.network.eval().load_state_dict(best_weights)
    return rounds


def best_of(rounds: Sequence[Round]) -> Round:
    return min(rounds, key=lambda it: it.validation_loss)


def _run_round(task: Task, schedulers: list[LambdaLR], steps: range, bar: "tqdm[Any]") -> Round:
    network, losses = task.network.train(), []
    for step, batch in zip(steps, task.batches(steps), strict=True):
        task.seed_torch("torch", step)
        network.zero_grad()
        torch.autograd.backward(loss := task.training_step(batch))
        if task.max_gradient_norm:
            torch.nn.utils.clip_grad_norm_(network.parameters(), task.max_gradient_norm)
        for scheduler in schedulers:
            scheduler.optimizer.step()
            scheduler.step()
        losses.append(loss.item())
        bar.update()
    network.eval()
    with torch.no_grad():
        validation_loss, metrics, calibrations = task.validation_step()
    if not math.isfinite(validation_loss + sum(losses)):
        raise RecipeError(DIVERGED)
    result = Round(
        after=steps.stop // task.steps_per_unit,
        training_loss=fmean(losses),
        validation_loss=validation_loss,
        metrics=metrics,
        calibrations=tuple(calibrations),
    )
    with bar.external_write_mode():
        logger.info("%s %s: %s", task.unit.capitalize(), f"{result.after:,}", result)
    return result


def _restore(
    task: Task, optimisers: list[Optimizer], path: Path
) -> tuple[int, list[Round], dict[str, Any]]:
    if not path.exists():
        return 0, [], {}
    saved = read_tensors(path)
    try:
        if saved["progress"]:
            weights, states, task.state = saved["progress"]
            task.network.load_state_dict(weights)
            for optimiser, state in zip(optimisers, states, strict=True):
                optimiser.load_state_dict(state)
        step, rounds = saved["step"], [Round.model_validate(it) for it in saved["rounds"]]
    except (KeyError, TypeError, ValueError, RuntimeError):
        raise InputError(f"{path}: not this run's checkpoint. Remove it.") from None
    reached = f"{task.unit} {rounds[-1].after:,}"
    if step > task.steps:
        raise RecipeError(f"{path}: already at {reached}. For less, choose another --out.")
    logger.info("Resuming after %s", reached)
    return step, rounds, saved["weights"]


@torch.no_grad()
def validate(
    network: Network, clips: Iterator[Labelled], hop: int, smoothing: int, cost: float = 1
) -> list[Calibration]:
    """A calibration for each label. `cost` is that of a false alarm against a miss."""
    scored = []
    for frames, batch in _by_length(clips, hop):
        logits = _frame_logits(network, [samples for samples, _ in batch], frames, hop)
        if not logits.isfinite().all():
            raise RecipeError(DIVERGED)
        scored += list(zip(logits.numpy(), (truth for _, truth in batch), strict=True))
    return calibrate_labels(scored, smoothing, cost)


def _by_length(clips: Iterator[Labelled], hop: int) -> Iterator[tuple[int, list[Labelled]]]:
    """Small batches of clips that have the same number of frames."""
    while some := list(islice(clips, CLIPS_AT_ONCE)):
        batches = defaultdict(list)
        for clip in some:
            batches[-(-len(clip[0]) // hop)].append(clip)
        yield from batches.items()


def _last_window_moved_back(clip: Tensor, hop: int) -> Tensor:
    """As in the runtime, it ends with the clip, and only a clip shorter than it is padded."""
    return torch.cat([clip[: (len(clip) - 1) // hop * hop], in_whole_hops(clip[-hop:], hop)])


def _frame_logits(network: Network, batch: list[Samples], frames: int, hop: int) -> Tensor:
    filled = in_whole_hops if network.frame_samples else _last_window_moved_back
    waveforms = torch.stack([filled(torch.from_numpy(samples), hop) for samples in batch])
    waveforms = waveforms.to(next(network.parameters()).device)
    inputs = waveforms if network.frame_samples else waveforms.view(-1, hop)
    logits = torch.cat([network(part)[0] for part in torch.split(inputs, CLIPS_AT_ONCE)])
    return logits.reshape(len(batch), frames, -1).float().cpu()


def save_tensors(values: Any, path: Path) -> None:
    with replacing(path) as scratch:
        torch.save(values, scratch)


def read_tensors(path: Path) -> Any:
    """The tensors and plain values in a file, without running any code that it holds."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such checkpoint. Check the path.")
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(
            f"{path}: not a checkpoint of tensors alone, and loading anything else could run code. "
            "If you trust it, open it with torch and save only its state_dict."
        ) from None
    except Exception:  # A damaged file can fail anywhere in torch's readers.
        raise InputError(f"{path}: damaged, or not a torch checkpoint. Copy it again.") from None


def load_weights(network: Network, path: Path) -> Any:
    """Also gives all that the file holds."""
    try:
        network.load_state_dict((saved := read_tensors(path))["weights"])
    except (KeyError, TypeError, RuntimeError):
        raise InputError(f"{path}: not this run's weights. Remove it and train again.") from None
    return saved


def _chosen_device(device: str) -> str:
    if device not in ("auto", "cpu", "cuda"):
        raise RecipeError(f"There is no device {device!r}. Choose from: auto, cpu, cuda.")
    if device == "cuda" and not torch.cuda.is_available():
        raise RecipeError("torch finds no CUDA device. Install a CUDA build, or train on the CPU.")
    return "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"


def has_fast_bfloat16(device: str) -> bool:
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
