"""The bundled model, on simulated sounds that it has not met. Its measured figures are in
docs/model-card.md.
"""

import json

import numpy as np
import pytest

from curation.audio.convert import resample
from curation.audio.mixing import mix_at_snr
from curation.core.seeds import rng_for
from curation.io.locations import bundled_folder
from curation.synth import BACKGROUNDS, load_signals, plain_pass_by, render_background, render_scene
from detector.backbones.named import load_model
from detector.runtime.decision import decide
from detector.runtime.model import BUNDLED_MODEL
from detector.runtime.scorer import Scorer
from detector.training.registry import load_training_recipe

RATE_HZ = 16_000


@pytest.fixture(scope="module")
def model():
    return load_model()


def heard(model, samples, rate_hz=RATE_HZ):
    return decide(Scorer(model, rate_hz).score(samples), model.info.labels, model.info.decision)


def street(signal):
    """A siren at 0 dB from 4 s to 10 s, in traffic that gives no event by itself, as some does."""
    scene = plain_pass_by(load_signals()[signal], speed_m_s=10, closest_m=40, duration_s=6)
    siren = np.pad(render_scene(scene, RATE_HZ), 4 * RATE_HZ)
    traffic = render_background("traffic", 14, RATE_HZ, rng_for(0, "wail"))
    return mix_at_snr(siren, traffic, 0, [(4, 10)], RATE_HZ).samples


def test_it_is_small_and_decides_ten_times_a_second(model):
    assert BUNDLED_MODEL.stat().st_size < 3_000_000
    assert (model.info.kind, model.info.labels) == ("streaming", ("siren",))
    assert model.info.hop_samples / model.info.rate_hz == 0.1


def test_it_came_from_the_bundled_recipe_and_the_locked_datasets(model):
    recipe = load_training_recipe("siren")
    locks = [bundled_folder("manifests") / path.name / "lock.json" for path in recipe.datasets]

    assert model.info.provenance.dataset_ids == tuple(
        json.loads(p.read_text())["id"] for p in locks
    )
    assert model.info.provenance.notes["recipe"] == recipe.model_dump(mode="json")
    assert model.info.provenance.origins


def test_it_never_met_the_evaluation_recordings(model, shared_data):
    def recordings(fold):
        paths = shared_data.glob(f"urbansound8k/audio/fold{fold}/*")
        return {f"freesound:{path.name.partition('-')[0]}" for path in paths}

    ambience = {f"ambience/{path.stem}" for path in shared_data.glob("ambience/*.ogg")}
    seen = model.info.provenance.trained_on(recordings(1) | recordings(2) | ambience)

    # These two share audio with fold 2.
    assert recordings(1) - set(seen) == {"freesound:102305", "freesound:197318"}
    assert not recordings(2) & set(seen)
    initials = {name.removeprefix("ambience/")[0] for name in ambience & set(seen)}
    assert initials
    assert not initials & set("chs")


@pytest.mark.parametrize("signal", ["wail", "yelp", "it-police", "de", "fr-police", "hi-lo"])
def test_it_finds_a_siren_while_it_sounds(model, signal):
    events = heard(model, street(signal)).events

    # The network hears 3.5 s at a time, which bounds how late either edge can be.
    assert 3.8 < events[0].onset_s < events[0].detected_s < 4 + 3.5
    assert 9.5 < events[-1].offset_s < 10 + 3.5


def test_it_finds_the_italian_ambulance_though_its_long_tone_can_end_the_event(model):
    events = heard(model, street("it-ambulance")).events

    assert 3.8 < events[0].onset_s < events[0].detected_s < 4 + 3.5
    assert events[-1].offset_s < 10 + 3.5


def test_engines_that_rev_like_a_siren_seldom_give_an_event(model):
    clips = (render_background("traffic", 14, RATE_HZ, rng_for(seed, "revs")) for seed in range(20))

    assert sum(bool(heard(model, clip).events) for clip in clips) <= 2


def test_telephone_bandwidth_gives_the_same_event(model):
    """The verifier hears up to 7.5 kHz, so its scores do change."""
    samples = street("wail")

    (narrow,) = heard(model, resample(samples, RATE_HZ, 8_000), 8_000).events

    (wide,) = heard(model, samples).events
    assert (narrow.onset_s, narrow.offset_s) == pytest.approx(
        (wide.onset_s, wide.offset_s), abs=0.35
    )
    assert narrow.score == pytest.approx(wide.score, abs=0.02)


@pytest.mark.parametrize(("gain", "rate_hz"), [(0.001, RATE_HZ), (1, 48_000)])
def test_level_and_rate_make_no_difference(model, gain, rate_hz):
    samples = street("wail")

    changed = Scorer(model, rate_hz).score(resample(samples * gain, RATE_HZ, rate_hz))

    expected = Scorer(model, RATE_HZ).score(samples)
    np.testing.assert_allclose(changed.scores, expected.scores, atol=0.02)


@pytest.mark.parametrize("kind", [*BACKGROUNDS, "white", "silence"])
def test_noise_and_silence_do_not_fire_even_in_the_first_frames(model, kind):
    if kind in BACKGROUNDS:
        samples = render_background(kind, 20, RATE_HZ, rng_for(0, kind))
    else:
        samples = rng_for(0).normal(0, 0.1 * (kind == "white"), 20 * RATE_HZ)

    assert Scorer(model, RATE_HZ).score(samples).scores.max() < 0.5


@pytest.mark.parametrize("tone_hz", [220, 392, 440, 660, 700, 960, 1000, 1500, 3000])
@pytest.mark.parametrize("shape", [np.positive, np.sign])
def test_a_steady_tone_gives_no_event(model, tone_hz, shape):
    tone = 0.3 * shape(np.sin(2 * np.pi * tone_hz * np.arange(6 * RATE_HZ) / RATE_HZ))

    assert not heard(model, tone).events
    assert not heard(model, np.pad(tone, RATE_HZ)).events
