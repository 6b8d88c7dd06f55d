"""Charts as plain numbers from 0 to 100, which the template draws as SVG. No script is needed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from corehours.core import words

MOST_SERIES = 6
_TICKS = 5


class Bar(NamedTuple):
    series: int
    x: float
    y: float
    width: float
    height: float
    title: str


@dataclass
class Drawing:
    description: str
    unit: str
    legend: list[str]
    # From the top down, and from left to right.
    y_labels: list[str]
    x_labels: list[str]
    bars: list[Bar] = field(default_factory=list)
    # Each series' points.
    lines: list[str] = field(default_factory=list)


def _scale(least: float, most: float) -> tuple[float, float, list[str]]:
    """Round ends that take in these values and zero, and the labels between them."""
    least, most = min(least, 0), max(most, 0)
    rough = (most - least) / 4 or 1
    power = 10 ** math.floor(math.log10(rough))
    step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough)
    low, high = math.floor(least / step), max(math.ceil(most / step), math.floor(least / step) + 1)
    labels = [
        words.amount(round(count * step, 12)).replace(" million", " M") for count in range(high, low - 1, -1)
    ]
    return low * step, high * step, labels


def _spread(labels: Sequence[str]) -> list[str]:
    """A few labels, each for the middle of an equal part of the axis."""
    count = len(labels) if len(labels) <= _TICKS + 1 else _TICKS
    return [labels[int((place + 0.5) * len(labels) / count)] for place in range(count)]


def bar_chart(
    description: str,
    unit: str,
    labels: Sequence[str],
    series: Mapping[str, Sequence[float | None]],
    stacked: bool,
) -> Drawing:
    columns = [[value or 0 for value in column] for column in zip(*series.values(), strict=True)]
    add = sum if stacked else max
    most = max(add([max(value, 0) for value in column]) for column in columns)
    low, high, y_labels = _scale(-max(add([max(-value, 0) for value in column]) for column in columns), most)
    drawing = Drawing(description, unit, list(series), y_labels, _spread(labels))
    slot = 100 / len(labels)
    # A lone bar would fill the whole chart.
    whole = min(slot * 0.8, 20)
    width = whole / (1 if stacked else len(series))
    for place, column in enumerate(columns):
        ends = {True: 0.0, False: 0.0}
        for index, (name, value) in enumerate(zip(series, column, strict=True)):
            start = ends[value > 0] if stacked else 0
            ends[value > 0] += value
            x = slot * (place + 0.5) - whole / 2 + (0 if stacked else index * width)
            top = 100 * (high - max(start, start + value)) / (high - low)
            height = 100 * abs(value) / (high - low)
            if value:
                title = f"{labels[place]}, {name}: {words.amount(value)}"
                drawing.bars.append(
                    Bar(index, round(x, 3), round(top, 3), round(width, 3), round(height, 3), title)
                )
    return drawing


def line_chart(
    description: str, unit: str, labels: Sequence[str], series: Mapping[str, Sequence[float | None]]
) -> Drawing:
    known = [value for values in series.values() for value in values if value is not None]
    low, high, y_labels = _scale(min(known, default=0), max(known, default=0))
    drawing = Drawing(description, unit, list(series), y_labels, _spread(labels))
    for values in series.values():
        points = (
            f"{100 * (place + 0.5) / len(labels):.3f},{100 * (high - value) / (high - low):.3f}"
            for place, value in enumerate(values)
            if value is not None
        )
        drawing.lines.append(" ".join(points))
    return drawing
