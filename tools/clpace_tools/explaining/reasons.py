"""Why a layer's fastest kernel takes its time, and why it beats its rival."""

from dataclasses import dataclass

from clpace_tools.explaining.dataset import MeasuredLayer
from clpace_tools.explaining.time_model import COSTS, TimeModel
from clpace_tools.model import Array

_NOTABLE_US = 0.05


@dataclass(frozen=True)
class Explanation:
    signature: str
    nodes: list[str]
    choice: str
    us: float
    predicted_us: float
    reasons_us: dict[str, float]  # the largest first
    rival: str  # the next variant at its best or, with one variant, its slowest choice
    rival_us: float
    rival_pays_us: dict[str, float]  # what costs the rival more, the largest first


def explain_layer(model: TimeModel, layer: MeasuredLayer, nodes: list[str]) -> Explanation:
    best, *others = layer.fastest().values()
    rival = others[0] if others else max(layer.times, key=layer.times.__getitem__)
    samples = [(layer, best), (layer, rival)]
    costs, predicted = model.costs(samples), model.predict(samples)
    # The correction names no reason, so it is shared out among them.
    costs *= (predicted / costs.sum(axis=1))[:, None]
    return Explanation(
        signature=layer.signature,
        nodes=nodes,
        choice=best,
        us=layer.times[best],
        predicted_us=float(predicted[0]),
        reasons_us=_ranked(costs[0]),
        rival=rival,
        rival_us=layer.times[rival],
        rival_pays_us=_ranked(costs[1] - costs[0]),
    )


def _ranked(costs: Array) -> dict[str, float]:
    order = (-costs).argsort()
    return {COSTS[index]: float(costs[index]) for index in order if costs[index] > _NOTABLE_US}
