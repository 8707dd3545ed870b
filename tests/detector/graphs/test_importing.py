"""Hand-made classifiers, whose logits follow from the amplitudes of two simulated tones."""

import json

import numpy as np
import onnx
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper, numpy_helper
from scipy.special import expit, softmax

from curation.core.errors import SirenkitError
from detector import Frames, Scorer, import_model, load_model, make_ensemble, scan_file
from tests.support.command import detector
from tests.support.tone_models import HOP, RATE_HZ, TONES_HZ, scene, streaming_model

LABELS = ["beep", "whistle"]
GIVEN = {"labels": LABELS, "rate_hz": RATE_HZ}
LOGITS = np.array([10 * 0.5**2 - 3, -3])  # For a beep of amplitude 0.5.
BEEP = scene(1, ("beep", 0, 1), amplitude=0.5)


def classifier(path, shape=("batch", "samples"), outputs=("clip",), opset=17, **options):
    """A logit is 10 times its tone's squared amplitude, less 3. The names are ones that we use."""
    dtype, batch = np.dtype(options.get("dtype", "float32")), shape[0] if len(shape) > 1 else 1
    kind = helper.np_dtype_to_tensor_dtype(dtype)
    phase_rad = 2 * np.pi * np.outer(np.arange(HOP), list(TONES_HZ.values())) / RATE_HZ
    constants = {
        "by_hop": np.array([0 if batch == "batch" else batch, -1, HOP]),
        "fourier": np.float32(np.hstack([np.cos(phase_rad), np.sin(phase_rad)]) * 2 / HOP),
        "gains": np.float32(10 * np.vstack([np.eye(2)] * 2)),
        "bias": np.float32([-3, -3]),
        "first": np.array(0),
    }
    node = helper.make_node
    nodes = [
        node("Cast", ["scores"], ["waveform"], to=onnx.TensorProto.FLOAT),
        node("Reshape", ["waveform", "by_hop"], ["t0"]),
        node("MatMul", ["t0", "fourier"], ["t1"]),
        node("Mul", ["t1", "t1"], ["embedding"]),
        node("MatMul", ["embedding", "gains"], ["window"]),
        node("Add", ["window", "bias"], ["frames"]),
        node("Transpose", ["frames"], ["classes_first"], perm=[0, 2, 1]),
        node("GlobalMaxPool", ["classes_first"], ["pooled"]),
        node("Flatten", ["pooled"], ["clip"]),
        node("Identity", ["clip"], ["twin"]),
        node("Gather", ["frames", "first"], ["only_beeps"], axis=2),
        node("Softmax", ["clip"], ["shares"], axis=1),
        node("LogSoftmax", ["clip"], ["logs"], axis=1),
        node("Sigmoid", ["clip"], ["chances"]),
        node("ReduceL2", ["t0"], ["level"]),
        node("Div", ["level", "level"], ["nan_in_silence"]),
        node("Mul", ["chances", "nan_in_silence"], ["levelled"]),
        node("RandomUniformLike", ["clip"], ["dice"]),
        node("Mul", ["chances", "dice"], ["random"]),
    ]
    inputs = [helper.make_tensor_value_info("scores", kind, shape), *options.get("inputs", ())]
    graph = helper.make_graph(
        nodes,
        "theirs",
        inputs,
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
    helper.set_model_props(model, options.get("metadata", {}))
    onnx.save(model, path, save_as_external_data="side" in options, location="weights.bin")
    return path


@pytest.fixture
def imported(tmp_path):
    def make(given=GIVEN, **graph):
        original = classifier(tmp_path / "theirs.onnx", **graph)
        return import_model(original, tmp_path / "ours.onnx", **given)

    return make


def scores_of(made, samples=BEEP):
    return Scorer(load_model(made.path)).score(samples).scores


@pytest.mark.parametrize(
    "graph",
    [
        {"shape": ["samples"]},
        {"shape": [RATE_HZ]},
        {"shape": [1, RATE_HZ]},
        {"shape": [2, RATE_HZ]},
        {"shape": ["batch", 1, "samples"]},
        {"shape": ["batch", RATE_HZ, 1]},
        {"dtype": "float16"},
        {"dtype": "float64"},
        {"opset": 7},
        {"opset": 11},
        {"opset": 21},
        {"opset": onnx.defs.onnx_opset_version()},
        {"outputs": ["embedding", "clip"]},
        {"inputs": [helper.make_tensor_value_info("attention_mask", 7, ["batch", "samples"])]},
    ],
    ids=str,
)
def test_any_waveform_input_gives_the_same_probabilities(imported, graph):
    scores = scores_of(imported(**graph), np.tile(BEEP, 2))
    assert scores == pytest.approx(np.tile(expit(LOGITS), (3, 1)), abs=1e-3)


@pytest.mark.parametrize(
    ("outputs", "given", "activation", "expected"),
    [
        (["shares"], {}, "none", softmax(LOGITS)),
        (["logs"], {}, "exp", softmax(LOGITS)),
        (["clip", "chances"], {}, "none", expit(LOGITS)),
        (["clip", "chances"], {"output": "clip"}, "sigmoid", expit(LOGITS)),
        (["clip"], {"activation": "softmax"}, "softmax", softmax(LOGITS)),
        (["clip"], {"labels": "beep, no beep"}, "softmax", softmax(LOGITS)[:1]),
        (["clip"], {"labels": "Beep, NoBeep"}, "softmax", softmax(LOGITS)[:1]),
        (["clip"], {"labels": "beep, beep-free"}, "softmax", softmax(LOGITS)[:1]),
        (["clip"], {"labels": "beep, no event"}, "softmax", softmax(LOGITS)[:1]),
        (["clip"], {"labels": "beep, nose"}, "sigmoid", expit(LOGITS)),
        (["clip"], {"background": "beep"}, "softmax", softmax(LOGITS)[1:]),
    ],
)
def test_each_kind_of_output_becomes_probabilities(imported, outputs, given, activation, expected):
    made = imported(GIVEN | given, outputs=outputs)
    assert made.activation == activation
    assert scores_of(made)[0] == pytest.approx(expected, abs=1e-3)


def test_a_guess_and_an_alarm_in_silence_are_warned_of(imported):
    assert "--activation softmax" in imported().warnings[0]
    assert "'beep' 0.50 in silence" in imported(outputs=["shares"]).warnings[0]
    assert not imported(outputs=["chances"]).warnings


def test_nan_in_silence_is_no_sound(imported):
    assert not scores_of(imported(outputs=["levelled"]), 0 * BEEP).any()


@pytest.mark.parametrize(
    ("output", "shape", "given"),
    [
        ("frames", [1, 3 * RATE_HZ], {}),
        ("classes_first", ["batch", "samples"], {}),
        ("classes_first", ["batch", "samples"], {"window_s": 0.2}),
        ("classes_first", [1, 2 * HOP], {"class_axis": 1}),
        ("only_beeps", ["batch", "samples"], {"labels": "beep"}),
        ("only_beeps", [1, RATE_HZ], {"labels": "beep", "class_axis": 0}),
    ],
)
def test_frames_keep_their_times(imported, tmp_path, output, shape, given):
    made = imported(GIVEN | given, outputs=[output], shape=shape)
    soundfile.write(tmp_path / "take.wav", scene(7.5, ("beep", 0.3, 1), ("beep", 6.2, 7)), RATE_HZ)
    events = scan_file(tmp_path / "take.wav", made.path).events
    times_s = [time_s for event in events for time_s in (event.onset_s, event.offset_s)]
    assert times_s == pytest.approx([0.3, 1, 6.2, 7], abs=0.11)  # Smoothed over two frames.


def test_frames_cover_any_stream_however_it_is_cut(imported):
    model, audio = load_model(imported(outputs=["frames"]).path), scene(3, ("beep", 1.2, 2))

    @given(st.integers(1, len(audio)), st.integers(0, len(audio)))
    def check(length, cut):
        scorer, clip = Scorer(model), audio[:length]
        frames = Frames.join([scorer.push(clip[:cut]), scorer.push(clip[cut:]), scorer.flush()])
        assert (frames.start_s[0], frames.end_s[-1]) == (0, length / RATE_HZ)
        assert np.array_equal(frames.start_s[1:], frames.end_s[:-1])
        assert (frames.end_s > frames.start_s).all()
        assert np.array_equal(frames.scores, scorer.score(clip).scores)

    check()


@pytest.mark.parametrize(
    "labels",
    [
        "beep, whistle",
        "beep\nwhistle\n",
        '["beep", "whistle"]',
        '{"1": "whistle", "0": "beep"}',
        '{"whistle": 1, "beep": 0}',
        "{0: 'beep', 1: 'whistle'}",
    ],
)
def test_labels_and_rate_are_read_from_the_metadata(imported, labels):
    made = imported({}, metadata={"Labels": labels, "sample_rate": "16000"})
    assert (made.labels, made.rate_hz) == (("beep", "whistle"), RATE_HZ)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.txt", "\ufeffBeep, bleep\r\nwhistle\r\n\r\n"),
        ("map.csv", 'index,display_name\n0,"Beep, bleep"\n1,whistle\n'),
        ("config.json", '{"id2label": {"0": "Beep, bleep", "1": "whistle"}, "layers": 2}'),
    ],
)
def test_labels_come_from_a_file(imported, tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert imported(GIVEN | {"labels": str(tmp_path / name)}).labels == ("Beep, bleep", "whistle")


def test_weights_in_a_side_file_are_taken_in(imported, tmp_path):
    made = imported(side=True)
    (tmp_path / "weights.bin").unlink()
    assert scores_of(made)[0] == pytest.approx(expit(LOGITS), abs=1e-3)
    with pytest.raises(SirenkitError, match=r"another file.*weights\.bin"):
        import_model(tmp_path / "theirs.onnx", made.path, **GIVEN)


@pytest.mark.parametrize(
    ("given", "graph", "problem"),
    [
        ({"labels": None, "rate_hz": None}, {}, "--labels.*--rate-hz"),
        ({"labels": "a,b,c"}, {}, r"no output has 3 scores.*clip \[1, 2\]"),
        ({"labels": "a"}, {}, "no output has 1 score"),
        ({"labels": "a,a"}, {}, "repeated"),
        ({"rate_hz": 16}, {}, "such as 16000"),
        ({"window_s": 2}, {"shape": [1, RATE_HZ]}, "exactly 16,000 samples"),
        ({"window_s": 0.15}, {}, "fails on 2,400 samples.*--window-s"),
        ({"window_s": float("nan")}, {}, "--window-s"),
        ({}, {"shape": ["batch", 64, "frames"]}, "spectrogram"),
        ({}, {"shape": ["batch", "frames", 513]}, "spectrogram"),
        ({"activation": "softmax"}, {"outputs": ["shares"]}, "holds probabilities"),
        ({}, {"inputs": [helper.make_tensor_value_info("state", 1, [1, 8])]}, r"state \[1, 8\]"),
        ({}, {"outputs": ["clip", "twin"]}, "clip, twin.*--output"),
        ({"output": "clips"}, {}, "Did you mean 'clip'"),
        ({}, {"outputs": ["frames"], "shape": [1, 2 * HOP]}, "--class-axis 1 or 2"),
        ({"activation": "none"}, {}, "holds logits"),
        ({"background": "bep"}, {}, "Did you mean 'beep'"),
        ({}, {"outputs": ["random"]}, "evaluation mode"),
    ],
)
def test_what_cannot_be_known_is_asked_for(imported, tmp_path, given, graph, problem):
    with pytest.raises(SirenkitError, match=problem):
        imported(GIVEN | given, **graph)
    assert [path.name for path in tmp_path.iterdir()] == ["theirs.onnx"]


def test_other_files_are_refused_and_the_original_is_kept(tmp_path):
    (tmp_path / "model.pt").write_bytes(b"PK\x03\x04")
    theirs = classifier(tmp_path / "theirs.onnx", metadata={"made_for": "sirenkit"})
    for path, out, problem in [
        (tmp_path / "model.pt", tmp_path / "a.onnx", "not ONNX"),
        (streaming_model(tmp_path / "ours.onnx"), tmp_path / "a.onnx", "sirenkit model already"),
        (theirs, theirs, "this is the original"),
    ]:
        with pytest.raises(SirenkitError, match=problem):
            import_model(path, out, **GIVEN)


def test_the_command_makes_a_model_that_can_be_mapped_and_joined(tmp_path):
    theirs = classifier(tmp_path / "theirs.onnx", outputs=["frames"], opset=9)
    ours, take = tmp_path / "ours.onnx", tmp_path / "take.wav"
    soundfile.write(take, scene(3, ("whistle", 1.3, 2.4), rate_hz=44_100), 44_100)
    result = detector("import", theirs, "--labels", "a,b", "--rate-hz", RATE_HZ, "--out", ours)
    assert "1 s windows at 16,000 Hz, in 10 frames each" in result.stdout

    make_ensemble([ours, streaming_model(tmp_path / "own.onnx")], tmp_path / "both.onnx")
    mapped = json.loads(detector("scan", take, "--model", ours, "--map", "b=c", "--json").stdout)
    (joined,) = scan_file(take, tmp_path / "both.onnx").events
    assert (mapped["label"], joined.label) == ("c", "b")
    assert (mapped["events"][0]["onset_s"], joined.onset_s) == pytest.approx((1.3, 1.3), abs=0.11)
