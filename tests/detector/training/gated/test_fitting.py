import shutil

import numpy as np
import pytest

import detector
from curation.audio.decode import read_audio
from curation.core.errors import RecipeError
from detector.backbones.loading import load_backbone
from detector.graphs.normalisation import normalise_windows
from detector.graphs.saving import save_model
from detector.runtime.model import Model
from detector.training.distillation.yamnet_4_bit import yamnet_in_4_bits
from detector.training.gated import fitting
from detector.training.gated.fitting import GatedRecipe

SMALL = {"kind": "gated", "backbone": "bundled", "channels": 8, "embedding_size": 16}


@pytest.fixture(scope="module")
def recipe(dataset):
    def recipe(model=None, **keys):
        usual = {"clip_s": 1, "steps": 150, "batch_size": 8, "learning_rate": 0.01}
        model = SMALL | (model or {})
        return GatedRecipe.model_validate({"datasets": dataset.path, "model": model} | usual | keys)

    return recipe


@pytest.fixture(scope="module")
def run(recipe, dataset, tmp_path_factory):
    held_out = dataset.split("train")[0]["group"]
    return detector.train(recipe(), tmp_path_factory.mktemp("gated"), hold_out=held_out)


def test_it_learns_several_sounds_and_is_one_streaming_file(run, sound, tmp_path):
    model = detector.load_model(detector.export_model(run.folder, tmp_path / "model.onnx"))

    assert (run.kind, model.info.kind, run.evaluation.f1) == ("gated", "streaming", 1)
    assert 0 < model.info.idle_below < 0.25
    for kind in ("tone", "warble", "other"):
        frames = detector.Scorer(model, 8_000).score(sound(kind, 99))
        events = detector.decide(frames, run.labels, model.info.decision).events
        assert {event.label for event in events} == {kind} - {"other"}


def test_neither_stage_hears_what_is_held_out(run, dataset):
    groups = [row["group"] for row in dataset.split("train").rows()]

    assert Model(run.model).info.provenance.trained_on(groups) == sorted(groups[1:])


def test_another_weight_refits_neither_stage(run, recipe, dataset, tmp_path, monkeypatch):
    folder = shutil.copytree(run.folder, tmp_path / "run")
    monkeypatch.delattr(fitting, "fit_verifier")
    held_out = dataset.split("train")[0]["group"]

    changed = detector.train(recipe({"verifier_weight": 0.2}), folder, hold_out=held_out)
    changed_id = Model(changed.model).content_id
    restored = detector.train(recipe(), folder, hold_out=held_out)

    assert Model(restored.model).content_id == Model(run.model).content_id != changed_id


def test_a_streaming_network_goes_on_from_its_gate_at_another_rate(run, tiny, sound, tmp_path):
    network = {"rate_hz": 32_000, "band_hz": [50, 7_600], "channels": 8, "embedding_size": 16}
    recipe = tiny(model=network, start_from=run.model, steps=1, learning_rate=1e-9)

    models = [Model(it.model) for it in (run, detector.train(recipe, tmp_path))]

    samples = sound("warble", 99)
    before, after = (detector.Scorer(it, 8_000, embed=True).score(samples) for it in models)
    assert np.corrcoef(before.embedding.ravel(), after.embedding.ravel())[0, 1] > 0.95


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"rate_hz": 8_000}, "Write 16000"),
        ({"backbone_labels": {"tone": "Sine wave"}}, "bundled has no label 'Sine wave'"),
        ({"backbone": str(detector.load_model().path)}, "cannot be gated"),
    ],
)
def test_mistakes_are_refused_before_any_training(recipe, tmp_path, model, message):
    with pytest.raises(RecipeError, match=message):
        detector.train(recipe(model), tmp_path)

    assert not (tmp_path / "gate").exists()


def test_yamnet_in_4_bits_ranks_sounds_as_yamnet_does(shared_data, tmp_path):
    file, labels = shared_data / "yamnet/yamnet.tflite", ["Siren", "Gunshot, gunfire"]
    clips = [read_audio(path)[0].ravel() for path in sorted(shared_data.glob("sesa/*/test*"))]
    windows = normalise_windows(np.stack([np.resize(it[8_000:], 15_600) for it in clips]), 16_000)

    save_model(*yamnet_in_4_bits(file, windows[::2], labels), tmp_path / "small.onnx")

    whole, small = load_backbone(file), Model(tmp_path / "small.onnx")
    expected = whole.run(windows[1::2], None)[0][:, [*map(whole.info.labels.index, labels)]]
    assert small.path.stat().st_size < file.stat().st_size / 2
    assert np.abs(small.run(windows[1::2], None)[0] - expected).mean() < 0.03
