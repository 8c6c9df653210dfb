"""One colour for each arm or direction, from Okabe and Ito's colour-blind-safe palette."""

from collections.abc import Iterable
from itertools import cycle

ARM_COLOURS = {
    "none": "#3B3B3B",
    "random": "#E69F00",
    "nested": "#CC79A7",
    "constituency": "#0072B2",
    "arc": "#009E73",
    "depth": "#D55E00",
}
DIRECTION_COLOURS = {"original": "#0072B2", "reversed": "#D55E00"}
_SPARE = ("#56B4E9", "#999999", "#F0E442")


def palette(arms: Iterable[str]) -> dict[str, str]:
    spare = cycle(_SPARE)
    return {arm: ARM_COLOURS.get(arm) or next(spare) for arm in dict.fromkeys(arms)}
