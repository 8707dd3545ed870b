"""The voices of sounds that a detector could take for a siren."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from curation.synth.ranges import Span, log_uniform, pick
from curation.synth.scene import LookAlikeName
from curation.synth.tracks import (
    FADE_S,
    HARMONIC_NUMBERS,
    Track,
    Voice,
    ease,
    electronic_harmonics,
    gain_of,
    reed_harmonics,
    scattered,
    smooth,
    wander,
)

SINE = np.array([1 + 0j])
HORN_CHORDS: tuple[list[float], ...] = (
    [1],
    [1, 1.19],
    [1, 1.25],
    [1, 1.25],
    [1, 1.2, 1.5],
    [1, 1.19, 1.41, 1.68],
)
BELL_TUNINGS: tuple[list[float], ...] = ([1], [1], [1, 0.8], [1, 0.89])
BELL_PARTIALS: tuple[list[float], ...] = (
    [0.5, 1, 1.19, 1.5, 2, 2.51, 2.67, 3.01, 4.1, 5.4],  # A church bell.
    [1, 2.76, 5.4, 8.93],  # A chime bar.
    [1, 1.006, 2.32, 2.34, 4.25, 6.63],  # A gong, as on a bicycle or a level crossing.
)
SCALES = ([0, 2, 4, 5, 7, 9, 11], [0, 2, 3, 5, 7, 8, 10], [0, 2, 4, 7, 9])


class Notes(NamedTuple):
    """At each moment: the latest note's number, its age and its length."""

    number: NDArray[np.intp]
    age_s: Track
    length_s: Track

    def level(self, attack_s: float = FADE_S, decay_s: float = np.inf) -> Track:
        gate = ease(self.age_s / attack_s) * ease((self.length_s - self.age_s) / FADE_S)
        return gate * np.exp(-self.age_s / decay_s)

    def held(self, values: Track) -> Track:
        """Each note's value in turn, starting again if they run out."""
        return values[self.number % len(values)]


def _notes(
    time_s: Track,
    lengths_s: Sequence[float] | Track,
    gaps_s: Sequence[float] | Track,
    rng: Generator,
) -> Notes:
    """A rhythm that repeats, joined at a random point."""
    steps_s = np.add(lengths_s, gaps_s)
    bars, into_bar_s = np.divmod(time_s - time_s[0] + rng.random() * steps_s.sum(), steps_s.sum())
    starts_s = np.cumsum(steps_s) - steps_s
    index = np.searchsorted(starts_s, into_bar_s, side="right") - 1
    number = bars.astype(np.intp) * len(steps_s) + index
    return Notes(number, into_bar_s - starts_s[index], np.asarray(lengths_s)[index])


def _horn(time_s: Track, rng: Generator, roots_hz: Span = (200, 540)) -> list[Voice]:
    """Cars, lorries and trains: irregular blasts of one chord."""
    lengths_s = log_uniform(rng, 0.15, 1.5) * rng.lognormal(0, 0.6, 16)
    notes = _notes(time_s, lengths_s, rng.uniform(0.07, rng.uniform(0.2, 1.5), 16), rng)
    level = notes.level(rng.uniform(FADE_S, 0.05))
    scoop = 1 - rng.uniform(0, 0.06) * np.exp(-notes.age_s / 0.04)
    root_hz = log_uniform(rng, *roots_hz) * scoop
    chord = pick(rng, HORN_CHORDS)
    return [
        Voice(
            root_hz * ratio * (rng.uniform(0.98, 1.02) + 0.002 * wander(time_s, 25, rng)),
            level / len(chord),
            reed_harmonics(rng),
        )
        for ratio in chord
    ]


def _beeper(time_s: Track, rng: Generator) -> list[Voice]:
    """Reversing lorries, crossings and appliances: one pitch, on and off."""
    period_s, duty = log_uniform(rng, 0.2, 1.5), rng.uniform(0.25, 0.65)
    notes = _notes(time_s, [period_s * duty], [period_s * (1 - duty)], rng)
    pitch_hz = np.full_like(time_s, log_uniform(rng, 600, 3200))
    level = notes.level(decay_s=pick(rng, [np.inf, np.inf, period_s / 3]))
    return [Voice(pitch_hz, level, electronic_harmonics(rng))]


def _alarm(time_s: Track, rng: Generator) -> list[Voice]:
    """Bursts of pulses. Car alarms that sweep just as a siren does are left out."""
    pulses, pulse_s, pitch_hz, warble, chirp = pick(
        rng,
        [
            (3, 0.5, rng.uniform(2700, 3400), 0, 0),  # A smoke alarm.
            (4, rng.uniform(0.05, 0.1), rng.uniform(1800, 3600), 0, 0),  # An alarm clock.
            (
                pick(rng, [1, 3]),
                rng.uniform(0.25, 0.8),
                log_uniform(rng, 100, 520),
                0,
                0,
            ),  # A buzzer.
            (2, rng.uniform(0.3, 0.9), rng.uniform(800, 2200), 0.12, 0),  # A telephone.
            (
                pick(rng, [2, 6]),
                rng.uniform(0.06, 0.2),
                rng.uniform(2200, 3000),
                0,
                0.3,
            ),  # A chirp.
        ],
    )
    gaps_s = np.full(pulses, pulse_s * rng.uniform(0.4, 1))
    gaps_s[-1] += rng.uniform(0.1, 0.9)
    notes = _notes(time_s, np.full(pulses, pulse_s), gaps_s, rng)
    trill = warble * np.sign(np.sin(2 * np.pi * rng.uniform(10, 22) * time_s))
    bent = smooth(1 + trill + chirp * np.minimum(notes.age_s / pulse_s, 1), FADE_S / 2)
    harmonics = reed_harmonics(rng) if pitch_hz < 600 else electronic_harmonics(rng)
    return [Voice(pitch_hz * bent, notes.level(), harmonics)]


def _bell(time_s: Track, rng: Generator) -> list[Voice]:
    """One or two bells, struck again and again. Their higher partials die sooner."""
    partials = pick(rng, BELL_PARTIALS)
    prime_hz = log_uniform(rng, *((220, 800) if partials[0] < 1 else (500, 2200)))
    period_s, ring_s = (
        log_uniform(rng, 0.25, 2.5),
        log_uniform(rng, 0.3, 2) * (500 / prime_hz) ** 0.5,
    )
    tunings = pick(rng, BELL_TUNINGS)
    voices = []
    for tuning in tunings:
        notes = _notes(time_s, period_s * rng.uniform(0.9, 1.1, 8), np.zeros(8), rng)
        struck = notes.level(FADE_S / 2) * notes.held(rng.uniform(0.6, 1, 8))
        for ratio in partials:
            strength = rng.uniform(0.3, 1) * 2 / len(partials) / len(tunings)
            level = strength * struck * np.exp(notes.age_s * (-(ratio**0.7) / ring_s))
            pitch_hz = prime_hz * tuning * ratio * rng.uniform(0.992, 1.008)
            voices.append(Voice(np.full_like(time_s, pitch_hz), level, SINE))
    return voices


def _melody(time_s: Track, rng: Generator) -> list[Voice]:
    """A tune, bowed, blown, sung or plucked, with up to two slower parts under it."""
    degrees_hz = log_uniform(rng, 180, 600) * 2 ** (np.add.outer([0, 12], pick(rng, SCALES)) / 12)
    beat_s = log_uniform(rng, 0.12, 0.5)
    return [
        _part(time_s, degrees_hz.ravel() / 2**part, beat_s * 2**part, 0.6 ** (part + 1), rng)
        for part in range(rng.integers(1, 4))
    ]


def _part(time_s: Track, degrees_hz: Track, beat_s: float, gain: float, rng: Generator) -> Voice:
    steps_s = beat_s * rng.choice([1, 1, 1, 2, 2, 3, 4], 64)
    legato = rng.uniform(0.75, 1)
    notes = _notes(time_s, steps_s * legato, steps_s * (1 - legato), rng)
    walk = np.cumsum(rng.choice([-4, -2, -1, -1, 0, 1, 1, 2, 3], 64)) + rng.integers(20)
    top = len(degrees_hz) - 1
    pitch_hz = notes.held(degrees_hz[np.abs(walk % (2 * top) - top)])
    harmonics = pick(rng, [electronic_harmonics, reed_harmonics])(rng)
    if rng.random() < 0.45:
        return Voice(pitch_hz, gain * notes.level(decay_s=log_uniform(rng, 0.1, 0.8)), harmonics)
    vibrato = rng.uniform(0, 0.025) * np.sin(2 * np.pi * rng.uniform(4.5, 7) * time_s)
    sung_hz = smooth(pitch_hz, log_uniform(rng, 0.01, 0.12)) * (
        1 + vibrato * ease(notes.age_s / 0.3)
    )
    return Voice(sung_hz, gain * notes.level(rng.uniform(0.02, 0.1)), harmonics)


def engine(time_s: Track, rng: Generator) -> list[Voice]:
    """Revving, or pulling through the gears. The fundamental is one cycle of all cylinders."""
    pulls_s = log_uniform(rng, 0.5, 3) * rng.uniform(0.6, 1.5, 8)
    notes = _notes(time_s, pulls_s, pulls_s * rng.uniform(0.1, 1), rng)
    pulling = np.minimum(notes.age_s / notes.length_s, 1) ** 0.7
    coasting = np.exp(-np.maximum(notes.age_s - notes.length_s, 0) / 0.5)
    throttle = smooth(pulling * coasting * notes.held(rng.uniform(0.4, 1, 8)), 0.2)
    cycle_hz = log_uniform(rng, 12, 55) * (1 + rng.uniform(0.4, 1.8) * throttle)
    cycle_hz *= 1 + 0.012 * wander(time_s, 40, rng)
    orders = np.arange(1, 129)
    firing = np.where(orders % pick(rng, [1, 2, 3, 4, 4, 6]), rng.uniform(0.15, 0.5), 1)
    harmonics = scattered(
        firing / (1 + (orders / rng.uniform(4, 14)) ** rng.uniform(1, 1.8)), 5, rng
    )
    level = (0.3 + 0.5 * throttle) * gain_of(1.5 * wander(time_s, 90, rng))
    return [Voice(cycle_hz, level, harmonics)]


def _call(time_s: Track, rng: Generator) -> list[Voice]:
    """Shouts, cries, howls and birds: each call takes its own course, and the voice shakes."""
    lengths_s = np.minimum(log_uniform(rng, 0.12, 1.3) * rng.lognormal(0, 0.45, 16), 2.2)
    notes = _notes(time_s, lengths_s, rng.uniform(0.06, rng.uniform(0.2, 1.5), 16), rng)
    progress = np.minimum(notes.age_s / notes.length_s, 1)
    arch = np.sin(np.pi * progress ** rng.uniform(0.4, 1.2)) ** rng.uniform(0.4, 1)
    octaves = (
        notes.held(rng.normal(0, rng.uniform(0.04, 0.25), 16))
        + notes.held(rng.uniform(0, 0.6) * rng.uniform(0.3, 1, 16)) * (arch - 0.5)
        + notes.held(rng.normal(-0.05, 0.2, 16)) * (progress - 0.5)
        + rng.uniform(0.01, 0.05) * smooth(wander(time_s, 9, rng), 0.05)
        + rng.uniform(0.002, 0.012) * wander(time_s, 60, rng)
    )
    pitch_hz = log_uniform(rng, 280, 1900) * 2**octaves
    level = notes.level(0.04) * (0.15 + 0.35 * arch)
    # Two timbres that trade places stand in for a mouth that changes shape.
    vowel = ease(0.5 + 0.5 * wander(time_s, 5, rng))
    harmonics = pick(rng, [electronic_harmonics, reed_harmonics])
    return [Voice(pitch_hz, level * share, harmonics(rng)) for share in (vowel, 1 - vowel)]


def _scream(time_s: Track, rng: Generator) -> list[Voice]:
    """A whole breath on one note, which sags as the air runs out, wavers, and may break."""
    lengths_s = log_uniform(rng, 0.9, 3) * rng.uniform(0.6, 1.4, 8)
    notes = _notes(time_s, lengths_s, rng.uniform(0.2, 1.2, 8), rng)
    progress = np.minimum(notes.age_s / notes.length_s, 1)
    octaves = (
        notes.held(rng.normal(0, 0.15, 8))
        - rng.uniform(0, 0.6) * np.exp(-notes.age_s / log_uniform(rng, 0.04, 0.3))
        - notes.held(rng.normal(0.12, 0.15, 8)) * progress
        - notes.held(rng.uniform(0, 0.7, 8)) * progress ** rng.uniform(3, 10)
        + notes.held(rng.choice([0, 0, 0, -0.3, 0.3], 8)) * (progress > rng.uniform(0.3, 0.8))
        + rng.uniform(0.012, 0.04) * smooth(wander(time_s, rng.uniform(3, 8), rng), 0.1)
        + log_uniform(rng, 0.005, 0.04) * wander(time_s, rng.uniform(25, 120), rng)
    )
    usual_hz = log_uniform(rng, 260, 1500)
    mouth = np.log2(HARMONIC_NUMBERS * usual_hz / rng.uniform(900, 1600))  # Octaves from a formant.
    amplitudes = gain_of(-rng.uniform(6, 16) * np.abs(mouth))
    level = 0.3 * notes.level(0.08) * (1 - 0.7 * progress**4) * gain_of(2 * wander(time_s, 40, rng))
    vowel = ease(0.5 + 0.5 * wander(time_s, 2, rng))
    return [
        Voice(usual_hz * 2**octaves, level * share, scattered(amplitudes, 4, rng))
        for share in (vowel, 1 - vowel)
    ]


def _whine(time_s: Track, rng: Generator, coasts_s: Span = (0.1, 0.8)) -> list[Voice]:
    """Drills, saws and fans: a motor that spins up fast and sags under load, and its gears."""
    runs_s = log_uniform(rng, 0.6, 6) * rng.uniform(0.5, 1.5, 8)
    notes = _notes(time_s, runs_s, rng.uniform(0.2, 1.5, 8) * (coasts_s[1] / 0.8), rng)
    spin = -np.expm1(-np.minimum(notes.age_s, notes.length_s) / log_uniform(rng, 0.03, 0.3))
    spin *= np.exp(-np.maximum(notes.age_s - notes.length_s, 0) / log_uniform(rng, *coasts_s))
    load = log_uniform(rng, 0.004, 0.06) * smooth(wander(time_s, rng.uniform(1.5, 7), rng), 0.1)
    shaft_hz = log_uniform(rng, 130, 900) * (0.2 + 0.8 * smooth(spin, 0.05)) * (1 + load)
    shaft_hz *= 1 + 0.004 * wander(time_s, 40, rng)
    level = 0.4 * spin * notes.level() + 0.1 * spin
    return [
        Voice(shaft_hz * ratio, level, scattered(HARMONIC_NUMBERS ** -rng.uniform(0.3, 2), 8, rng))
        for ratio in (1, rng.uniform(1.3, 5))
    ]


def _hum(time_s: Track, rng: Generator) -> list[Voice]:
    """Test tones, feedback and machines that hold one pitch."""
    drift = pick(rng, [0, 0.001, 0.004]) * wander(time_s, 2, rng)
    harmonics = pick(rng, [SINE, SINE, electronic_harmonics(rng), reed_harmonics(rng)])
    return [Voice(log_uniform(rng, 100, 3000) * (1 + drift), np.ones_like(time_s), harmonics)]


def _howl(time_s: Track, rng: Generator) -> list[Voice]:
    """Wind at an edge: narrow bands of noise that rise and swell with each gust."""
    gust = smooth(wander(time_s, log_uniform(rng, 0.3, 1.6), rng), 0.6)
    gust += rng.uniform(0.05, 0.25) * smooth(wander(time_s, 5, rng), 0.1)
    centre_hz = log_uniform(rng, 250, 1200) * 2 ** (rng.uniform(0.05, 0.3) * gust)
    spread_hz = log_uniform(rng, 12, 70)
    return [
        Voice(
            np.maximum(centre_hz * ratio + spread_hz * wander(time_s, 200, rng), 50),
            0.15 / ratio * gain_of(3 * gust) * np.abs(wander(time_s, 50, rng)),
            SINE,
        )
        for ratio in [1, 1, *rng.uniform(1.2, 3, rng.integers(3))]
    ]


def _squeal(time_s: Track, rng: Generator) -> list[Voice]:
    """Brakes, tyres and wheels on a curve: resonances that each come and go, and shake."""
    shake = log_uniform(rng, 0.001, 0.03)
    voices = []
    for _ in range(rng.integers(1, 5)):
        notes = _notes(time_s, rng.uniform(0.2, 3, 8), rng.uniform(0.05, 1, 8), rng)
        sag = np.exp(notes.age_s * rng.normal(-0.01, 0.02))
        unsteady = 1 + shake * (wander(time_s, 60, rng) + wander(time_s, 7, rng))
        level = 0.3 * notes.level(0.15) * gain_of(4 * wander(time_s, 12, rng))
        harmonics = scattered(HARMONIC_NUMBERS ** -rng.uniform(1, 4), 4, rng)
        voices.append(Voice(log_uniform(rng, 500, 3200) * sag * unsteady, level, harmonics))
    return voices


def _traction(time_s: Track, rng: Generator) -> list[Voice]:
    """Trains, trams and turbines: unrelated partials that glide slowly with the speed."""
    halving_s = log_uniform(rng, 4, 30)
    speed = np.maximum(1 + pick(rng, (-0.5, 0.5)) * (time_s - time_s.mean()) / halving_s, 0.1)
    voices = []
    for _ in range(rng.integers(3, 8)):
        follows = speed.clip(max=3) if rng.random() < 0.75 else 1  # An inverter holds its pitch.
        shake = 1 + log_uniform(rng, 0.001, 0.012) * wander(time_s, 50, rng)
        fading = gain_of(4 * wander(time_s, 1.5, rng) + 2 * wander(time_s, 20, rng))
        pitch_hz = log_uniform(rng, 200, 2800) * follows * shake
        voices.append(Voice(pitch_hz, rng.uniform(0.05, 0.2) * fading, SINE))
    return voices


def _tram(time_s: Track, rng: Generator) -> list[Voice]:
    """A motor that speeds up or brakes evenly: one straight, clean line, and gears far below it."""
    slope_hz_s = rng.uniform(110, 750) * pick(rng, (-1, 1))
    lately_s = time_s - time_s[-1] / 2  # From mid-clip, as `time_s` begins before the clip.
    line_hz = rng.uniform(1000, 3200) + slope_hz_s * lately_s
    line_hz += rng.uniform(0, 0.25) * abs(slope_hz_s) * smooth(wander(time_s, 0.7, rng), 1)
    line_hz = smooth(line_hz.clip(100, rng.uniform(2500, 5000)), 0.3)
    line_hz *= 1 + log_uniform(rng, 0.0005, 0.005) * wander(time_s, 50, rng)
    ratios = [1, *rng.uniform(0.1, 0.35, rng.integers(3))]
    return [
        Voice(line_hz * ratio, rng.uniform(0.1, 0.3) * gain_of(4 * wander(time_s, 3, rng)), SINE)
        for ratio in ratios
    ]


LOOK_ALIKE_VOICES: dict[LookAlikeName, Callable[[Track, Generator], list[Voice]]] = {
    "horn": _horn,
    "beeper": _beeper,
    "alarm": _alarm,
    "bell": _bell,
    "melody": _melody,
    "engine": engine,
    "call": _call,
    "whine": _whine,
    "hum": _hum,
    "air-horn": partial(_horn, roots_hz=(110, 280)),
    "howl": _howl,
    "run-down": partial(_whine, coasts_s=(0.5, 2.5)),
    "scream": _scream,
    "squeal": _squeal,
    "traction": _traction,
    "tram": _tram,
}
