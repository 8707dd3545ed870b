"""The voices of a siren: its pattern, played by a loudspeaker, air horns or a rotor."""

import numpy as np
from numpy.random import Generator

from curation.synth.ranges import log_uniform
from curation.synth.roughness import roughened
from curation.synth.scene import Mode, Siren
from curation.synth.tracks import (
    FADE_S,
    HARMONIC_NUMBERS,
    Track,
    Voice,
    electronic_harmonics,
    fraction,
    gain_of,
    reed_harmonics,
    scattered,
    smooth,
    wander,
)

VIBRATO_SHARE = 0.4  # Of nasal sirens, which imitate a pair of air horns that beat.


def siren_voices(siren: Siren, time_s: Track, rng: Generator) -> list[Voice]:
    pattern_hz = _pattern_hz(siren.modes[0], time_s)
    for mode in siren.modes[1:]:
        first = np.searchsorted(time_s, mode.from_s or 0)
        pattern_hz[first:] = _pattern_hz(mode, time_s[first:])
    voices = _played(siren, pattern_hz, time_s, rng)
    return roughened(siren, voices, pattern_hz, time_s, rng) if siren.is_rough else voices


def _played(siren: Siren, pattern_hz: Track, time_s: Track, rng: Generator) -> list[Voice]:
    if siren.timbre == "pneumatic" and all(mode.pattern == "tones" for mode in siren.modes):
        return _air_horns(pattern_hz, time_s, rng)
    pitch_hz = smooth(_held_through_pauses(pattern_hz), FADE_S / 2)
    level = smooth((pattern_hz > 0).astype(float), FADE_S)
    match siren.timbre:
        case "plain":
            return [Voice(pitch_hz, level, np.asarray(-1j * HARMONIC_NUMBERS**-1.5, complex))]
        case "pneumatic":
            return [Voice(pitch_hz, level, reed_harmonics(rng))]
        case "mechanical":
            return [_rotor(pitch_hz, level, time_s, rng)]
        case "nasal":
            return [_nasal(pitch_hz, level, time_s, rng)]
        case "electronic":
            drift = 1 + rng.uniform(0, 0.002) * wander(time_s, 3, rng)
            return [Voice(pitch_hz * drift, level, electronic_harmonics(rng))]


def _pattern_hz(mode: Mode, time_s: Track) -> Track:
    """The pitch that the mode asks for, and 0 in its pauses."""
    ends_s = np.cumsum(mode.lengths_s)
    into_cycle_s = fraction(time_s / ends_s[-1] + mode.phase) * ends_s[-1]
    if mode.pattern == "tones":
        playing = np.searchsorted(ends_s[:-1], into_cycle_s, side="right")
        return np.asarray(np.take(mode.tones_hz, playing), np.float64)
    (bottom_hz, top_hz), (rise_s, fall_s) = mode.tones_hz, mode.lengths_s
    rising = into_cycle_s < rise_s
    progress = np.where(rising, into_cycle_s / rise_s, (into_cycle_s - rise_s) / fall_s)
    if mode.bend:
        progress = np.expm1(-mode.bend * progress) / np.expm1(-mode.bend)
    height: Track = np.where(rising, progress, 1 - progress)
    return bottom_hz + (top_hz - bottom_hz) * np.minimum(height * (1 + mode.hold), 1)


def _held_through_pauses(pattern_hz: Track) -> Track:
    """So that a tone fades at its own pitch, and does not dive towards 0 Hz."""
    sounding = np.flatnonzero(pattern_hz)
    if len(sounding) in (0, len(pattern_hz)):
        return pattern_hz
    return np.interp(np.arange(len(pattern_hz)), sounding, pattern_hz[sounding])


def _air_horns(pattern_hz: Track, time_s: Track, rng: Generator) -> list[Voice]:
    """A horn for each tone, or a pair tuned a few hertz apart so that they beat."""
    detunings = [0.0] if rng.random() < 0.35 else np.array([-1, 1]) * rng.uniform(0.002, 0.008)
    valve_s = log_uniform(rng, 0.02, 0.08)
    sag = rng.uniform(0, 0.04)  # A horn sounds flat until its pressure has built up.
    supply = 1 + rng.uniform(0.0005, 0.003) * wander(time_s, 12, rng)
    voices = []
    for tone_hz in np.unique(pattern_hz[pattern_hz > 0]):
        pressure = smooth((pattern_hz == tone_hz).astype(float), valve_s)
        pitch_hz = tone_hz * supply * (1 - sag * (1 - pressure))
        for detuning in detunings:
            level = pressure * (rng.uniform(0.6, 1) / len(detunings))
            voices.append(Voice(pitch_hz * (1 + detuning), level, reed_harmonics(rng)))
    return voices


def _nasal(pitch_hz: Track, level: Track, time_s: Track, rng: Generator) -> Voice:
    """A horn too small for its tones: the second to fourth harmonic is the strongest."""
    octaves = np.log2(HARMONIC_NUMBERS / rng.uniform(2, 4))
    levels_db = -rng.uniform(5, 20) * np.abs(octaves)
    levels_db[0] = -rng.uniform(5, 45)
    depth = log_uniform(rng, 0.005, 0.045) * (rng.random() < VIBRATO_SHARE)
    vibrato = 1 + depth * np.sin(2 * np.pi * rng.uniform(5, 15) * time_s)
    return Voice(pitch_hz * vibrato, level, scattered(gain_of(levels_db), 4, rng))


def _rotor(pitch_hz: Track, level: Track, time_s: Track, rng: Generator) -> Voice:
    """Chopped air: inertia rounds the sweep, and the siren is louder the faster it spins."""
    spun_hz = smooth(pitch_hz, 0.25) * (1 + rng.uniform(0, 0.02) * wander(time_s, 0.7, rng))
    loudness = (spun_hz / max(spun_hz.max(), 1)) ** rng.uniform(0.5, 1.5)
    harmonics = scattered(HARMONIC_NUMBERS ** -rng.uniform(0.9, 2), 4, rng)
    return Voice(spun_hz, level * loudness, harmonics)
