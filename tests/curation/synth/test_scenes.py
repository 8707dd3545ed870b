"""Drawn scenes: their patterns, their labels, and that they are clean and repeatable."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy import signal as dsp

from curation.core.errors import InputError, RecipeError
from curation.core.seeds import rng_for
from curation.synth import (
    LOOK_ALIKES,
    Microphone,
    Recording,
    Scene,
    SceneRanges,
    Signal,
    draw_scene,
    load_signals,
    plain_pass_by,
    render_scene,
    save_spectrogram,
    scene_events,
)

RATE = 16_000
SIGNALS = load_signals()
SOUNDS = SIGNALS | {name: name for name in LOOK_ALIKES} | {"recording": Recording(recording_id="r")}
RECORDING = np.sin(np.arange(3000) * 0.3).astype("f")
OPEN_AIR = {"echo_share": 0, "reverb_share": 0, "ground_reflection": 0, "second_siren_share": 0}


def pitch_track_hz(name, duration_s):
    """The pitch of a still siren's fundamental, a hundred times a second."""
    scene = plain_pass_by(SIGNALS[name], speed_m_s=0, closest_m=1, duration_s=duration_s)
    hz, _, power = dsp.spectrogram(render_scene(scene, RATE), RATE, "hann", 320, 160, 8000)
    return hz[power.argmax(axis=0)]


@pytest.mark.parametrize(
    ("name", "cycle_s", "share_by_hz"),
    [
        ("it-ambulance", 3, {392: 14 / 18, 660: 4 / 18}),
        ("it-police", 3, {466: 0.5, 622: 0.5}),
        ("fr-gendarmerie", 1.1, {435: 0.5, 732: 0.5}),
        ("jp-ambulance", 1.3, {960: 0.5, 770: 0.5}),
    ],
)
def test_two_tone_sirens_play_their_published_tones(name, cycle_s, share_by_hz):
    track = pitch_track_hz(name, 2 * cycle_s)

    for hz, share in share_by_hz.items():
        assert np.mean(abs(track - hz) < 4) == pytest.approx(share, abs=0.04)


@pytest.mark.parametrize(
    ("name", "per_minute"), [("wail", (10, 30)), ("yelp", (150, 250)), ("piercer", (800, 1300))]
)
def test_sweeps_have_their_published_range_and_rate(name, per_minute):
    track = pitch_track_hz(name, 12)

    cycles = np.abs(np.fft.rfft(track - track.mean())).argmax()
    assert per_minute[0] <= cycles * 5 <= per_minute[1]
    assert 500 <= track.min() < 900 < 1400 < track.max() <= 1800


def still(sound, seed):
    ranges = SceneRanges(
        **OPEN_AIR, duration_s=4, speed_m_s=0, closest_m=5, moving_listener_share=0, partial_share=0
    )
    scene = draw_scene(sound, ranges, rng_for(seed))
    dry = scene.emitters[0].model_copy(update={"loudspeaker": None})
    changes = {"emitters": (dry,), "muffled_above_hz": None, "microphones": (Microphone(),)}
    return scene.model_copy(update=changes)


def strongest_hz(scene, above_hz=0):
    hz, time_s, power = dsp.spectrogram(render_scene(scene, RATE), RATE, "hann", 1024)
    return time_s, hz[hz >= above_hz][power[hz >= above_hz].argmax(axis=0)]


def test_a_nasal_siren_is_loudest_above_its_fundamental():
    scenes = [still(SIGNALS["nasal-two-tone"], seed) for seed in range(9)]

    assert np.median([strongest_hz(scene)[1] for scene in scenes]) > 2 * 480


def test_a_tram_draws_a_line_as_steep_as_recorded_ones():
    tracks = [strongest_hz(still("tram", seed), above_hz=1_000) for seed in range(9)]

    slopes_hz_s = [np.median(np.diff(hz[::8]) / np.diff(time_s[::8])) for time_s, hz in tracks]
    assert 110 < np.median(np.abs(slopes_hz_s)) < 700
    assert min(slopes_hz_s) < 0 < max(slopes_hz_s)


def test_a_scream_wavers_where_a_siren_glides():
    def turns_per_s(scene):
        time_s, hz = strongest_hz(scene)
        steps = np.sign(np.diff(hz))
        return np.count_nonzero(np.diff(steps[steps != 0])) / time_s[-1]

    screams, sirens = (
        [turns_per_s(still(sound, seed)) for seed in range(9)]
        for sound in ("scream", SIGNALS["wail-slow"])
    )

    assert np.median(screams) > 2 * np.median(sirens)


def test_a_warble_rests_at_its_top():
    scene = still(SIGNALS["warble"].model_copy(update={"hold": (1, 1), "timbres": ("plain",)}), 0)
    _, hz = strongest_hz(scene)

    assert np.mean(hz > 0.97 * scene.emitters[0].sound.modes[0].tones_hz[1]) > 0.35


def test_drawn_tones_fill_their_tolerance():
    rng, ranges = rng_for(0), SceneRanges()
    scenes = [draw_scene(SIGNALS["it-ambulance"], ranges, rng) for _ in range(300)]
    tones = np.array([scene.emitters[0].sound.modes[0].tones_hz for scene in scenes])

    assert (tones[:, :2] == tones[:, 2:]).all()
    assert (tones[:, :2] / [392, 660]).min(axis=0) == pytest.approx(0.952, abs=0.0021)
    assert (tones[:, :2] / [392, 660]).max(axis=0) == pytest.approx(1.048, abs=0.0021)


def test_a_siren_can_switch_from_wail_to_yelp():
    ranges = SceneRanges(**OPEN_AIR, switch_share=1, partial_share=0, speed_m_s=0, closest_m=5)
    scene = draw_scene(SIGNALS["wail"], ranges, rng_for(1), [SIGNALS["yelp"], SIGNALS["de"]])
    wail, yelp = scene.emitters[0].sound.modes
    spectra = np.sqrt(dsp.spectrogram(render_scene(scene, RATE), RATE, "hann", 320, 160)[2])

    change = np.abs(np.diff(spectra / spectra.sum(axis=0))).sum(axis=0)
    before, after = np.split(change, [round(yelp.from_s * 100)])
    assert (wail.signal, yelp.signal) == ("wail", "yelp")
    assert after.mean() > 3 * before.mean()


@given(
    name=st.sampled_from(sorted(SOUNDS)),
    seed=st.integers(0, 2**32),
    rate=st.sampled_from([8000, 11_025, 16_000, 44_100, 48_000]),
    duration_s=st.floats(0.05, 2),
    extreme=st.booleans(),
)
def test_any_scene_renders_the_same_from_its_json(name, seed, rate, duration_s, extreme):
    limits = {"speed_m_s": 100, "listener_speed_m_s": 100, "closest_m": [0.5, 2000]}
    ranges = SceneRanges(duration_s=duration_s, **(limits if extreme else {}))
    scene = draw_scene(SOUNDS[name], ranges, rng_for(seed), list(SIGNALS.values()))
    samples = render_scene(scene, rate, RECORDING)

    assert (samples.shape, samples.dtype) == ((round(duration_s * rate),), np.float32)
    assert abs(samples).max() < 0.91
    assert np.array_equal(
        samples, render_scene(Scene.model_validate_json(scene.to_json()), rate, RECORDING)
    )
    edges_s = np.ravel(scene_events(scene))
    assert (np.diff([0, *edges_s, duration_s]) >= 0).all()


@pytest.mark.parametrize("name", SOUNDS)
def test_events_are_exactly_where_the_sound_is(name):
    ranges = SceneRanges(**OPEN_AIR, duration_s=6, partial_share=1)
    scene = draw_scene(SOUNDS[name], ranges, rng_for(0, name))
    samples = abs(render_scene(scene, RATE, RECORDING))
    outside = samples.copy()

    assert scene_events(scene)
    for onset_s, offset_s in scene_events(scene):
        first, last = round(onset_s * RATE), round(offset_s * RATE)
        outside[max(first - 32, 0) : last + 32] = 0
        assert samples[first : first + 480].max() > 1e-4 * samples.max()
        assert samples[max(last - 480, 0) : last].max() > 1e-4 * samples.max()
    assert outside.max() < 2e-3 * samples.max()


@pytest.mark.parametrize("name", SIGNALS)
@pytest.mark.parametrize("rate", [8000, 48_000])
def test_no_click_or_alias_shows_below_the_siren(name, rate):
    """Clicks are broadband, and aliases sweep through the bass, where a siren has nothing."""
    ranges = SceneRanges(
        duration_s=4, partial_share=1, reverb_share=0, cabin_share=0, muffled_share=0
    )
    scene = draw_scene(SIGNALS[name], ranges, rng_for(rate, name))
    bare = tuple(emitter.model_copy(update={"loudspeaker": None}) for emitter in scene.emitters)
    samples = render_scene(scene.model_copy(update={"emitters": bare}), rate)

    lowest_hz = min(hz for e in bare for hz in e.sound.modes[0].tones_hz if hz)
    hz, _, power = dsp.spectrogram(
        samples, rate, "blackmanharris", rate // 16, rate // 20, detrend=False
    )
    assert 10 * np.log10(power[hz < lowest_hz / 4].max() / power.max()) < -50


def test_samples_do_not_depend_on_threads_or_hash_seed():
    script = (
        "from curation.synth import *; from curation.core.seeds import rng_for;"
        "from curation.core.hashing import digest;"
        "scene = draw_scene(load_signals()['de'], SceneRanges(reverb_share=1), rng_for(1));"
        "print(digest(render_scene(scene, 48000).tobytes(),"
        " render_background('traffic', 5, 48000, rng_for(2)).tobytes()))"
    )
    digests = {
        subprocess.check_output(
            [sys.executable, "-c", script],
            env=os.environ | {"OPENBLAS_NUM_THREADS": n, "PYTHONHASHSEED": n},
        )
        for n in "14"
    }
    assert len(digests) == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"speed_m_s": [30, 10]}, r"write \[10, 30\]"),
        ({"speed_m_s": 400}, "between 0 and 100"),
        ({"closest_m": [1, 2, 3]}, "one number, or a range"),
        ({"duration_s": float("nan")}, "finite"),
    ],
)
def test_bad_ranges_are_explained(keys, message):
    with pytest.raises(ValidationError, match=message):
        SceneRanges(**keys)


def test_bad_requests_are_explained():
    scene = draw_scene(SOUNDS["recording"], SceneRanges(), rng_for(0))
    with pytest.raises(InputError, match="Pass its samples"):
        render_scene(scene, RATE)
    with pytest.raises(InputError, match="finite mono samples"):
        render_scene(scene, RATE, np.zeros((RATE, 2), "f"))
    with pytest.raises(RecipeError, match="Cannot synthesise at 10 Hz"):
        render_scene(scene, 10)
    whistle = Signal(name="whistle", tones_hz=5000, cycle_s=1)
    with pytest.raises(RecipeError, match="a rate of 8000 Hz cannot hold"):
        render_scene(draw_scene(whistle, SceneRanges(), rng_for(0)), 8000)
    with pytest.raises(RecipeError, match="Did you mean 'horn'"):
        draw_scene("horns", SceneRanges(), rng_for(0))
    with pytest.raises(RecipeError, match="speed_m_s is 400"):
        plain_pass_by(SIGNALS["wail"], speed_m_s=400, closest_m=5, duration_s=10)


def test_a_user_can_add_signals(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("mine: {tones_hz: [440, [580, 600]], cycle_s: 1.2}")

    assert load_signals(path)["mine"].tones_hz == ((440, 440), (580, 600))
    assert set(load_signals(path)) - set(load_signals()) == {"mine"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mine: {tones_hz: [440]}", "mine.yaml, signal 'mine', cycle_s: Field required"),
        ("mine: {tones_hz: [440, 0], cycle_s: 1, shares: [1]}", "shares needs 2 numbers"),
        ("mine: {pattern: sweep, tones_hz: [440], cycle_s: 1}", "its bottom and its top"),
        ("mine: {tones_hz: [0], cycle_s: 1}", "50 Hz or more"),
        ("- wail", "not a table of signals"),
        ("mine: {", "not valid YAML"),
        ("mine: {}\nmine: {}", "line 2: 'mine' is given twice"),
        ("a: &a [*a]", "levels once its aliases are expanded"),
    ],
)
def test_bad_signal_files_are_explained(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises((InputError, RecipeError), match=message):
        load_signals(tmp_path / "mine.yaml")


def test_the_spectrogram_is_brightest_at_the_tone(tmp_path):
    from matplotlib.image import imread

    def brightest_row(hz):
        samples = np.sin(2 * np.pi * hz * np.arange(RATE) / RATE).astype("f")
        save_spectrogram(samples, RATE, tmp_path / "tone.png", "A $tone")
        column = imread(tmp_path / "tone.png")[:, 300, :3]
        return np.flatnonzero(column[:, 0] - column[:, 2] > 0.2).mean()  # Warm colours are loud.

    rows = [brightest_row(hz) for hz in (1000, 2000, 4000)]
    assert rows[1] - rows[2] == pytest.approx(2 * (rows[0] - rows[1]), abs=8)
    assert rows[0] > rows[1] + 30


@pytest.mark.parametrize("seed", range(4))
def test_a_rough_siren_keeps_its_pitch(seed):
    still = {"speed_m_s": 0, "moving_listener_share": 0, "partial_share": 0}
    ranges = SceneRanges(duration_s=3, rough_share=1, **still, **OPEN_AIR)
    scene = draw_scene(Signal(name="a", tones_hz=[500], cycle_s=1), ranges, rng_for(seed))
    assert scene.emitters[0].sound.is_rough

    hz, power = dsp.periodogram(render_scene(scene, RATE), RATE)

    # The tolerance is 2%, and the wobble adds up to 1%.
    harmonic = hz[power.argmax()] / 500
    assert harmonic == pytest.approx(round(harmonic), rel=0.03)
