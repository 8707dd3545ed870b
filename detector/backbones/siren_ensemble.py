"""`siren-ensemble`: the bundled model joined with YAMNet."""

import numpy as np

from detector.backbones.cache import cached_model
from detector.backbones.settings import SIREN_ENSEMBLE
from detector.graphs.heads import add_mean_log_odds, extending, head_info
from detector.graphs.joining import joined
from detector.graphs.normalisation import TARGET_DB, normalise_input
from detector.graphs.saving import Made
from detector.runtime.info import DecisionSettings
from detector.runtime.model import BUNDLED_MODEL, Model

# docs/ensembles.md says on which clips these were chosen.
SIREN_LABELS = (
    "Siren",
    "Emergency vehicle",
    "Police car (siren)",
    "Ambulance (siren)",
    "Fire engine, fire truck (siren)",
    "Civil defense siren",
)
YAMNET_SHIFT = 4.0  # No siren is all six at once, so their mean log-odds are low even for one.
WEIGHTS = (0.9, 0.1)
SHIFT = 0.4  # Smoothing lowers peaks. With this it finds as many sirens as the bundled model.
SMOOTHING_S, RELEASE_S = 0.5, 1.0


def siren_ensemble(yamnet: Model, small: Model | None = None, *, threads: int = 1) -> Model:
    """The weighted mean log-odds of YAMNet and a siren model, by default the bundled one."""
    members = [small or Model(BUNDLED_MODEL), _yamnet_for_sirens(yamnet)]

    def make() -> Made:
        hop_s = min(model.info.hop_samples / model.info.rate_hz for model in members)
        decision = DecisionSettings(
            smoothing_frames=round(SMOOTHING_S / hop_s), release_frames=round(RELEASE_S / hop_s)
        )
        weights = [{"siren": weight} for weight in WEIGHTS]
        return joined(SIREN_ENSEMBLE, members, "log-odds", weights, decision, SHIFT)

    settings = repr((SIREN_ENSEMBLE, WEIGHTS, SHIFT, SMOOTHING_S, RELEASE_S))
    return cached_model([settings, *(model.content_id for model in members)], make, threads)


def _yamnet_for_sirens(yamnet: Model) -> Model:
    """YAMNet on normalised windows, with one score: the mean log-odds of its siren classes."""
    settings = repr((SIREN_LABELS, YAMNET_SHIFT, TARGET_DB))
    return cached_model([settings, yamnet.content_id], lambda: _for_sirens(yamnet))


def _for_sirens(yamnet: Model) -> Made:
    info, graph = yamnet.info, extending(yamnet)
    normalise_input(graph, info.window_limits[1], info.rate_hz)
    mean = add_mean_log_odds(graph, yamnet, SIREN_LABELS)
    score = graph.add("Sigmoid", graph.add("Add", mean, np.array(YAMNET_SHIFT)))
    return graph.finish({"scores": score}), head_info(yamnet, "yamnet", ["siren"], "other")
