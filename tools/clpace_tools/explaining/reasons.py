"""Why a layer's kernel takes its time, and why it beats its rival."""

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
    rival: str  # the best of the other variants or, with one variant, its slowest choice
    rival_us: float
    rival_pays_us: dict[str, float]  # what costs the rival more, the largest first
    in_use: str | None = None  # the choice that runs, if that is known


def explain_layer(
    model: TimeModel, layer: MeasuredLayer, nodes: list[str], in_use: str | None = None
) -> Explanation:
    """Explains the choice in use, if it was timed: the tuner does not keep each layer's fastest."""
    fastest = layer.fastest()
    best = in_use if in_use and in_use in layer.times else next(iter(fastest.values()))
    others = [choice for variant, choice in fastest.items() if variant != layer.variant(best)]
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
        in_use=in_use,
    )


def _ranked(costs: Array) -> dict[str, float]:
    order = (-costs).argsort()
    return {COSTS[index]: float(costs[index]) for index in order if costs[index] > _NOTABLE_US}
