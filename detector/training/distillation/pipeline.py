"""From a dataset of any sounds to the embedding's file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import normalize
from tqdm import tqdm, trange

from curation.core.seeds import rng_for
from curation.dataset import Dataset, open_dataset
from curation.labels import PublicFiles
from detector.backbones.loading import YAMNET
from detector.backbones.yamnet import convert_yamnet
from detector.graphs.saving import model_path, save_model
from detector.runtime.info import Provenance
from detector.training.distillation.graph import packed_graph
from detector.training.distillation.network import Convolution, Network, embed, read_yamnet
from detector.training.distillation.pruning import pruned
from detector.training.distillation.quantisation import quantised_tail, unpacked
from detector.training.distillation.windows import Windows
from detector.training.torch_loop import has_fast_bfloat16

WIDTHS = (384, 384, 384, 384, 384, 384, 448)  # YAMNet's are six of 512, and 1,024.
FITTING_WINDOWS = 4_096  # Pruning and quantisation need only covariances.
BATCH = 64
LEARNING_RATE = 0.004  # As a share of each channel's typical weight, since these differ widely.
BIAS_SIZE = 0.5
_BATCH = 16


@dataclass(frozen=True)
class Distilled:
    path: Path
    size_bytes: int
    # After each stage, the share of the variance of YAMNet's unit-length embedding that is missed
    # on the validation split.
    errors: dict[str, float]


@torch.no_grad()
def distil(
    dataset: str | Path,
    out: str | Path,
    *,
    windows: int = 20_480,
    epochs: int = 3,
    widths: Sequence[int] = WIDTHS,
) -> Distilled:
    """Learn from the train split, whose labels play no part. Each window takes 16 kB of memory."""
    path, train = model_path(out), open_dataset(dataset, "train")
    teacher_file = PublicFiles().public_file("yamnet", YAMNET)
    teacher = read_yamnet(teacher_file)
    inputs = _stem_outputs(teacher, train, windows)
    held_out = _stem_outputs(teacher, train.split("validation"), max(_BATCH, windows // 32))
    wanted = normalize(_embedded(teacher.tail, held_out))

    def error(tail: Sequence[Convolution]) -> float:
        missed = normalize(_embedded(tail, held_out)) - wanted
        return float(missed.square().mean() / wanted.var(0).mean())

    narrow = pruned(teacher.tail, inputs[:FITTING_WINDOWS], widths)
    trained = distilled(narrow, inputs, _embedded(teacher.tail, inputs), epochs)
    small = quantised_tail(trained, inputs[:FITTING_WINDOWS])
    stages = {"pruned": narrow, "trained": trained, "rounded": list(map(unpacked, small))}
    errors = {stage: round(error(tail), 4) for stage, tail in stages.items()}

    _, info = convert_yamnet(teacher_file)
    about = {"windows": windows, "epochs": epochs, "errors": errors}
    notes = info.provenance.notes | {"distilled": about}
    changes = {
        "name": "bundled",
        "labels": ("nothing",),
        "embedding_only": True,
        # It learnt no label from these sounds, so they do not count as recordings it has seen.
        "provenance": Provenance(dataset_ids=(train.id,), notes=notes),
    }
    graph = packed_graph(teacher.mel, [*teacher.stem, *small])
    save_model(graph, info.model_copy(update=changes), path)
    return Distilled(path, path.stat().st_size, errors)


def distilled(
    tail: Sequence[Convolution], stem_output: Tensor, targets: Tensor, epochs: int
) -> list[Convolution]:
    """Train a narrowed tail to give its teacher's embeddings."""
    sizes = [layer.kernels.square().mean((1, 2, 3), keepdim=True).sqrt() for layer in tail]
    kernel_changes = [torch.zeros_like(layer.kernels, requires_grad=True) for layer in tail]
    bias_changes = [torch.zeros_like(layer.bias, requires_grad=True) for layer in tail]

    def changed() -> list[Convolution]:
        return [
            replace(
                layer, kernels=layer.kernels + size * kernels, bias=layer.bias + BIAS_SIZE * bias
            )
            for layer, size, kernels, bias in zip(
                tail, sizes, kernel_changes, bias_changes, strict=True
            )
        ]

    order = torch.Generator().manual_seed(0)
    shuffles = (torch.randperm(len(targets), generator=order) for _ in range(epochs))
    batches = [batch for shuffle in shuffles for batch in torch.split(shuffle, BATCH)]
    optimiser = torch.optim.Adam([*kernel_changes, *bias_changes], fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser,
        LEARNING_RATE,
        len(batches),
        pct_start=0.05,
        anneal_strategy="linear",
        cycle_momentum=False,
    )
    for batch in tqdm(batches, "Training", disable=None):
        with torch.enable_grad(), torch.autocast("cpu", torch.bfloat16, has_fast_bfloat16("cpu")):
            values, wanted = embed(changed(), stem_output[batch]).float(), targets[batch]
            loss = ((values - wanted).square().sum(1) / (wanted.square().sum(1) + 1)).mean()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    return changed()


def _stem_outputs(teacher: Network, sounds: Dataset, count: int) -> Tensor:
    windows = Windows(sounds, sounds.rate_hz, rng_for(0, "windows", *sounds.splits))
    batches = trange(0, count, _BATCH, desc="Drawing windows", disable=None)
    drawn = (torch.from_numpy(windows.draw(_BATCH)) for _ in batches)
    return torch.cat([teacher.stem_output(batch).half() for batch in drawn])


def _embedded(tail: Sequence[Convolution], stem_output: Tensor) -> Tensor:
    return torch.cat([embed(tail, batch) for batch in torch.split(stem_output, 4 * _BATCH)])
