"""Orders the search with `clpace explain`'s time model, which it fits to the times so far."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from clpace_tools.explaining.dataset import MeasuredLayer, Work, measured_layer
from clpace_tools.tuning.layer import Layer

if TYPE_CHECKING:
    from clpace_tools.explaining.time_model import TimeModel

_LEAST_TIMES = 150
_GROWTH_BEFORE_REFIT = 1.5
_PROPOSALS_PER_CHOICE = 6
# The other choices are not the model's, so that it learns where it is wrong.
_MODELS_SHARE = 0.7


class Guide:
    def __init__(self, layers: Sequence[Layer], compute_units: int) -> None:
        self._layers = layers
        self._compute_units = compute_units
        self._model: TimeModel | None = None
        self._times_for_next_fit: float = _LEAST_TIMES

    def next_choices(self, layer: Layer, count: int, favourites: Sequence[str]) -> list[str]:
        """Of several times as many that the layer proposes, mostly those predicted fastest."""
        self._refit()
        proposals = layer.next_choices(count * _PROPOSALS_PER_CHOICE, favourites)
        if self._model is None or len(proposals) <= count:
            return proposals[:count]
        layer.find_geometries(proposals)
        subject = _before_building(layer, proposals)
        order = self._model.predict([(subject, choice) for choice in proposals]).argsort()
        fastest = [proposals[index] for index in order[: round(count * _MODELS_SHARE)]]
        return list(dict.fromkeys(fastest + proposals))[:count]

    def _refit(self) -> None:
        times = sum(len(layer.times) for layer in self._layers)
        if times >= self._times_for_next_fit:
            from clpace_tools.explaining.time_model import TimeModel  # which takes long to import

            timed = [_before_building(layer, layer.times) for layer in self._layers if layer.times]
            self._model = TimeModel(timed, self._compute_units)
            self._times_for_next_fit = times * _GROWTH_BEFORE_REFIT


def _before_building(layer: Layer, choices: Iterable[str]) -> MeasuredLayer:
    """Without what only the driver could say, since that is not known of an untried choice."""

    def work(layer: Layer) -> Work:
        assert layer.features is not None
        return Work(layer.operations, layer.bytes, layer.features)

    known = {choice: replace(layer.choices[choice], build=None) for choice in choices}
    parts = [work(part) for part in layer.replaces]
    return measured_layer(layer.signature, work(layer), parts, layer.times, known)
