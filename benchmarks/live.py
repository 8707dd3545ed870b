"""The live engine: CPU beside the E2PANNs network, start-up, memory and the delay of an event.

Run with `SIRENKIT_DATA=corpora python -m benchmarks.live [MODEL.onnx]`. The E2PANNs network has
random weights, which cost what trained ones do.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from itertools import product
from pathlib import Path

import numpy as np
import psutil
import soundfile
import torch
from numpy.random import Generator

from curation.audio.convert import downmix, resample
from curation.audio.decode import read_audio
from curation.audio.mixing import looped, mix_at_snr
from curation.audio.types import Samples
from curation.core.seeds import rng_for
from curation.io.locations import data_folder
from curation.synth import (
    Scene,
    SceneRanges,
    Signal,
    draw_scene,
    load_signals,
    plain_pass_by,
    render_background,
    render_scene,
    scene_events,
)
from detector.backbones.named import load_model
from detector.live.listener import Listener
from detector.live.sources import Playback
from detector.runtime.model import Model
from detector.training.networks.e2panns import EMERGENCY_VEHICLE, E2PannsNetwork

MICROPHONE_HZ = 48_000
PAPER_RATE_HZ, PAPER_FRAME = 32_000, 9_920  # 310 ms
ROUNDS = 5
LEAD_S, SIREN_S, TRIALS_PER_SIGNAL = 4, 5, 10
PACED_S = 8


def cpu_ms_per_s(work: Callable[[], float]) -> float:
    """`work` returns the seconds of audio that it got through. All threads are counted."""
    started_s = time.process_time()
    audio_s = work()
    return 1000 * (time.process_time() - started_s) / audio_s


def engine(model: Model, samples: Samples, rate_hz: int, real_time: bool = False) -> float:
    Listener(Playback([samples], rate_hz, real_time), model).run()
    return len(samples) / rate_hz


def network_alone(model: Model, samples: Samples) -> float:
    """Paced, a frame at a time, with no capture, resampling or decision."""
    hop, state = model.info.hop_samples, model.initial_state()
    for start in range(0, len(samples) - hop + 1, hop):
        time.sleep(hop / model.info.rate_hz)
        _, _, state = model.run(samples[None, start : start + hop], state)
    return len(samples) / model.info.rate_hz


@torch.no_grad()
def paper(network: E2PannsNetwork, frames: torch.Tensor, real_time: bool = False) -> float:
    frame_s, started_s = PAPER_FRAME / PAPER_RATE_HZ, time.monotonic()
    for number, frame in enumerate(frames, 1):
        if real_time:
            time.sleep(max(0, started_s + number * frame_s - time.monotonic()))
        network(frame[None])
    return len(frames) * frame_s


def print_cpu(model: Model) -> None:
    torch.set_num_threads(1)
    audio = render_background("traffic", 60, MICROPHONE_HZ, rng_for(0, "live"))
    same = resample(audio, MICROPHONE_HZ, PAPER_RATE_HZ)
    frames = torch.from_numpy(same[: 26 * PAPER_FRAME].reshape(-1, PAPER_FRAME))
    network = E2PannsNetwork([EMERGENCY_VEHICLE]).eval()
    paper(network, frames[:3])  # Warms it up.
    pairs = {
        "Flat out, 32 kHz": (lambda: engine(model, same, PAPER_RATE_HZ), False),
        "Flat out, ours from 48 kHz": (lambda: engine(model, audio, MICROPHONE_HZ), False),
        "Both paced in real time, ours from 48 kHz": (
            lambda: engine(model, audio[: PACED_S * MICROPHONE_HZ], MICROPHONE_HZ, True),
            True,
        ),
    }
    if model.info.kind == "streaming":
        own = resample(audio[: PACED_S * MICROPHONE_HZ], MICROPHONE_HZ, model.info.rate_hz)
        pairs["Both paced, our network alone"] = (lambda: network_alone(model, own), True)
    print("| CPU ms a second | Whole engine | E2PANNs network | Ratio (range) |\n|---|---|---|---|")
    for name, (ours, paced) in pairs.items():
        both = (ours, lambda paced=paced: paper(network, frames, paced))
        times = np.array([[*map(cpu_ms_per_s, both)] for _ in range(2 if paced else ROUNDS)])
        ratios, (ours_ms, theirs_ms) = times[:, 1] / times[:, 0], np.median(times, axis=0)
        spread = f"{np.median(ratios):.0f} ({ratios.min():.0f} to {ratios.max():.0f})"
        print(f"| {name} | {ours_ms:.2f} | {theirs_ms:.0f} | {spread} |", flush=True)
    ours_hz, theirs_hz = model.info.rate_hz / model.info.hop_samples, PAPER_RATE_HZ / PAPER_FRAME
    print(f"| Decisions a second | {ours_hz:.1f} | {theirs_hz:.1f} | {ours_hz / theirs_hz:.1f} |")


def start_up(model: Model, file: Path, *options: str) -> tuple[float, float, float]:
    """Seconds and CPU seconds from launch to "listening", and the resident MB a second later."""
    command = [sys.executable, "-m", "detector.cli.main", "listen", "--model", model.path]
    command += ["--file", file, "--real-time", *options]
    started_s = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if b"listening" in line)
        taken_s = time.perf_counter() - started_s
        cpu_s = sum(psutil.Process(process.pid).cpu_times()[:2])
        time.sleep(1)
        memory_mb = psutil.Process(process.pid).memory_info().rss / 1e6
        process.terminate()
    return taken_s, cpu_s, memory_mb


def print_start_up(model: Model) -> None:
    print(
        "\n| `detector listen` | Listening after (s) | CPU (s) | Resident (MB) |\n|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "traffic.wav")
        traffic = render_background("traffic", 10, MICROPHONE_HZ, rng_for(0, "live"))
        soundfile.write(file, traffic, MICROPHONE_HZ)
        everything = ["--dashboard", "--port", "0", "--save", folder]
        for name, options in {"Plain": [], "With dashboard and saving": everything}.items():
            runs = [start_up(model, file, *options) for _ in range(ROUNDS)]
            print(
                "| {} | {:.2f} | {:.2f} | {:.0f} |".format(name, *np.median(runs, axis=0)),
                flush=True,
            )


def delay_s(model: Model, mix: Samples, onset_s: float) -> float:
    """By the audio that had arrived when the event was reported. A miss is an endless delay."""
    listener = Listener(Playback([mix], MICROPHONE_HZ), model)
    reported_s = []

    def note(report):
        if report.type == "event" and report.offset_s is None and listener.position_s > onset_s:
            reported_s.append(listener.position_s)

    listener.on_report.append(note)
    listener.run()
    return min(reported_s, default=np.inf) - onset_s


def in_open_air(signal: Signal, _: Generator) -> Scene:
    return plain_pass_by(signal, speed_m_s=0, closest_m=30, duration_s=SIREN_S)


def in_a_street(signal: Signal, rng: Generator) -> Scene:
    """Moving, echoing and perhaps muffled, so the onset may be well below the mean of 0 dB."""
    return draw_scene(signal, SceneRanges(duration_s=(SIREN_S, SIREN_S), partial_share=0), rng)


def switched_on(scene: Scene, backgrounds: list[Samples], rng: Generator) -> tuple[Samples, float]:
    """A background that the scene joins abruptly at 0 dB, and the time of its onset."""
    lead = round((LEAD_S + rng.random()) * MICROPHONE_HZ)  # Anywhere within a frame.
    siren = np.pad(resample(render_scene(scene, 16_000), 16_000, MICROPHONE_HZ), (lead, 0))
    spans_s = (np.array(scene_events(scene)) + lead / MICROPHONE_HZ).tolist()
    source = backgrounds[rng.integers(len(backgrounds))]
    background = looped(source, int(rng.integers(len(source))), len(siren))
    return mix_at_snr(siren, background, 0, spans_s, MICROPHONE_HZ).samples, spans_s[0][0]


def print_delays(model: Model, paths: Iterable[Path]) -> None:
    """Every simulated signal, over real backgrounds. Misses count towards the median."""
    backgrounds = [
        resample(downmix(samples[: 60 * rate_hz]), rate_hz, MICROPHONE_HZ)
        for samples, rate_hz in map(read_audio, paths)
    ]
    print(f"\n| Onset to event at 0 dB | Median s (quartiles) | Not found in {SIREN_S} s |")
    print("|---|---|---|")
    for title, stage in {"Standing in open air": in_open_air, "In a street": in_a_street}.items():
        delays_s = []
        for signal, trial in product(load_signals().values(), range(TRIALS_PER_SIGNAL)):
            rng = rng_for(trial, f"onset {signal.name}")
            delays_s.append(delay_s(model, *switched_on(stage(signal, rng), backgrounds, rng)))
        low, median, high = np.quantile(delays_s, [0.25, 0.5, 0.75], method="higher")
        missed = f"{np.isinf(delays_s).sum()} of {len(delays_s)}"
        print(f"| {title} | {median:.2f} ({low:.2f} to {high:.2f}) | {missed} |", flush=True)


if __name__ == "__main__":
    data = data_folder() or sys.exit("Set SIRENKIT_DATA to a folder that holds ambience/.")
    loaded = load_model(*sys.argv[1:2])
    print_cpu(loaded)
    print_start_up(loaded)
    print_delays(loaded, sorted(data.glob("ambience/**/[chs]*.ogg")))  # Those kept from training.
