"""Which side of its point each label goes on. Plotly would let them overlap."""

from itertools import pairwise

import numpy as np

from offbeat.kernels.types import Doubles

_LETTER, _LINE, _MARKER = 6.5, 16, 8  # pixels
_SIDES = {
    "middle right": (1, 0),
    "middle left": (-1, 0),
    "top center": (0, 1),
    "bottom center": (0, -1),
    "top right": (1, 1),
    "top left": (-1, 1),
    "bottom right": (1, -1),
    "bottom left": (-1, -1),
}


def label_sides(
    texts: list[str], points: Doubles, path: Doubles, width: int, height: int
) -> list[str]:
    """For points from 0 to 1 in a plot of so many pixels: the sides that cover the least.

    `path` is a line through further points, which labels keep off too.
    """
    frame = np.array([[0, 0, width, height + _LINE]])
    centres = points * (width, height)
    taken, sides = list(np.hstack([centres - _MARKER, centres + _MARKER])), []
    for start, end in pairwise(path * (width, height)):
        taken += [np.r_[dot - 2, dot + 2] for dot in np.linspace(start, end, 30)]
    for text, centre in zip(texts, centres, strict=True):
        half = np.array([_LETTER * len(text), _LINE]) / 2
        middles = centre + np.array(list(_SIDES.values())) * (half + _MARKER)
        boxes = np.hstack([middles - half, middles + half])
        cost = [_overlap(box, np.array(taken)) - _overlap(box, frame) for box in boxes]
        best = int(np.argmin(np.round(cost)))
        taken.append(boxes[best])
        sides.append(list(_SIDES)[best])
    return sides


def _overlap(box: Doubles, others: Doubles) -> float:
    extent = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    return float(extent.clip(0).prod(axis=1).sum())
