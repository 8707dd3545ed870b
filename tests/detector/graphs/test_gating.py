"""The gate scores a tone's amplitude, and the verifier's log-odds are its window's mean power."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit

from detector.graphs.building import Builder
from detector.graphs.gating import gated
from detector.graphs.heads import head_info
from detector.graphs.saving import save_model
from detector.runtime.frames import Frames
from detector.runtime.info import IDLE_BELOW
from detector.runtime.model import Model
from detector.runtime.scorer import Scorer
from tests.support.tone_models import RATE_HZ, scene, streaming_model, tone

WINDOW = 15_600


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gated")
    gate = Model(streaming_model(folder / "gate.onnx", delayed=True))
    graph = Builder.taking(waveform=["batch", WINDOW])
    power = graph.add("ReduceMean", graph.add("Mul", "waveform", "waveform"), axes=[1])
    verifier = graph.finish_with_only(graph.add("Mul", power, np.array(10.0)))
    joined = gated(gate, verifier, WINDOW, opens_at=0.1, weight=0.75, scales=[2], shifts=[1])
    info = gate.info.model_copy(update={"front_end": {IDLE_BELOW: 0.002}})
    save_model(joined, info, folder / "gated.onnx")
    return Model(folder / "gated.onnx")


def log_odds(model, samples):
    return (logit(Scorer(model).score(samples).scores[:, 0].astype(float)) - 1) / 2


def test_a_steady_sound_scores_the_weighted_log_odds_of_both(model):
    power = 0.6**2 / 2

    found = log_odds(model, tone(1_000, 4, 0.6))

    np.testing.assert_allclose(found[20:], 0.25 * logit(0.6) + 0.75 * 10 * power, atol=0.01)


def test_the_verifier_hears_nothing_while_the_gate_is_closed(model):
    faint = tone(1_000, 4, 0.05)

    found = log_odds(model, faint + tone(3_000, 4, 0.9))

    np.testing.assert_allclose(found[5:], 0.25 * logit(0.05) + 0.75 * -3, atol=0.01)


def test_the_verifier_hears_the_window_that_ends_with_its_frame(model):
    """The gate is a frame late, and so opens in the frame that ends at 1.2 s."""
    found = log_odds(model, scene(3, ("beep", 1, 3), amplitude=0.5))

    gate = (-8 + logit(0.5)) / 2
    verifier = (-3 + 10 * 0.5**2 / 2 * 0.2 * RATE_HZ / WINDOW) / 2
    assert found[10:12] == pytest.approx(
        [0.25 * -8 + 0.75 * -3, 0.25 * gate + 0.75 * verifier], abs=0.01
    )


@given(cuts=st.lists(st.integers(0, 6 * RATE_HZ), max_size=40))
def test_blocks_make_no_difference(model, cuts):
    samples = scene(6, ("beep", 0.75, 1.1), ("whistle", 1, 4), ("beep", 3.3, 5), amplitude=0.4)
    scorer = Scorer(model)

    frames = Frames.join([*map(scorer.push, np.split(samples, sorted(cuts))), scorer.flush()])

    np.testing.assert_allclose(frames.scores, Scorer(model).score(samples).scores, atol=1e-5)


def test_other_scores_do_not_inherit_the_idle_level(model):
    assert head_info(model, "adapted", ["dog"]).idle_below == 0 < model.info.idle_below
