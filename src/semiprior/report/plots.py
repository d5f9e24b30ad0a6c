"""The report's plots, each as a data URL of its SVG."""

import base64
import io
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from semiprior.report.curves import PER_ROWS, Curves
from semiprior.report.findings import Calibration, Proportion

_BLUE, _ORANGE, _GREY = "#2563a8", "#d9822b", "#8a919c"
_PANELS, _ACROSS = 6, 3
_MOST_POINTS = 500


def gains(
    names: Sequence[str],
    gains: Sequence[float],
    errors: Sequence[float],
    title: str,
    factor: float = 100,
) -> str:
    """Each gain with one standard error as a thick line, and two as a thin one."""
    figure, (axes,) = _figure(7, 0.9 + 0.32 * len(names))
    points, spread, places = factor * np.array(gains), factor * np.array(errors), range(len(names))
    axes.axvline(0, color=_GREY, linewidth=1)
    axes.errorbar(points, places, xerr=2 * spread, fmt="none", color=_BLUE, linewidth=1)
    axes.errorbar(points, places, xerr=spread, fmt="o", color=_BLUE, linewidth=3.5, markersize=8)
    axes.set_yticks(places, names)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=title)
    return _data_url(figure)


def calibration(bins: Calibration, across: str = "Confidence", up: str = "Rows right") -> str:
    figure, (axes,) = _figure(4.2, 3.8)
    axes.plot([0, 1], [0, 1], color=_GREY, linewidth=1)
    sizes = 12 + 250 * bins.rows / bins.rows.max()
    axes.scatter(bins.confidence, bins.right, sizes, _BLUE, alpha=0.8, clip_on=False)
    return _in_percent(figure, axes, across, up)


def predicted_and_true(name: str, true: Any, predicted: Any) -> str:
    figure, (axes,) = _figure(4.4, 3.8)
    step = 1 + len(true) // _MOST_POINTS
    axes.scatter(predicted[::step], true[::step], 10, _BLUE, alpha=0.5, linewidths=0)
    axes.axline((float(predicted[0]),) * 2, slope=1, color=_GREY, linewidth=1)
    axes.locator_params(nbins=4)
    axes.set_xlabel(f"Predicted {name}", parse_math=False)
    axes.set_ylabel(f"True {name}", parse_math=False)
    return _data_url(figure)


def precision_recall(curves: Curves) -> str:
    figure, (axes,) = _figure(4.2, 3.8)
    own = curves.thresholds[0]
    axes.axhline(curves.share, color=_GREY, linewidth=1)
    axes.step(curves.recall, curves.precision, color=_BLUE, clip_on=False)
    if own.precision is not None:
        axes.plot(own.recall, own.precision, "o", color=_ORANGE, markersize=9, clip_on=False)
    return _in_percent(figure, axes, "Recall", "Precision")


def gain(curves: Curves) -> str:
    figure, (axes,) = _figure(4.2, 3.8)
    own = curves.thresholds[0]
    axes.plot([0, 1], [0, 1], color=_GREY, linewidth=1)
    axes.plot([0, *curves.flagged], [0, *curves.recall], color=_BLUE, clip_on=False)
    axes.plot(own.flagged / PER_ROWS, own.recall, "o", color=_ORANGE, markersize=9, clip_on=False)
    return _in_percent(figure, axes, "Rows flagged", "Recall")


def _in_percent(figure: Figure, axes: Axes, across: str, up: str) -> str:
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel=across, ylabel=up)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return _data_url(figure)


def thetas(proportions: Sequence[Proportion]) -> str:
    """Histograms of θ, beside the prior that puts all its mass on 0 and 1."""
    shown = proportions[:_PANELS]
    across = min(len(shown), _ACROSS)
    down = -(-len(shown) // across)
    figure, panels = _figure(0.6 + 2.6 * across, 0.4 + 1.9 * down, down, across)
    for axes, each in zip(panels, shown, strict=False):
        weights = np.full(len(each.theta), 1 / len(each.theta))
        axes.hist(each.theta, bins=10, range=(0, 1), weights=weights, color=_BLUE, rwidth=0.9)
        if each.labelled is not None:
            axes.vlines([0, 1], 0, [1 - each.labelled, each.labelled], _ORANGE, linewidth=4)
        axes.set_title(textwrap.fill(each.name, 30, max_lines=2), fontsize=10, parse_math=False)
        axes.set(xlabel="θ", ylim=(0, 1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    for axes in panels[len(shown) :]:
        axes.remove()
    return _data_url(figure)


def _figure(
    width: float, height: float, down: int = 1, across: int = 1
) -> tuple[Figure, list[Axes]]:
    figure = Figure((width, height), layout="constrained")
    panels = list(figure.subplots(down, across, squeeze=False).flat)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _data_url(figure: Figure) -> str:
    stream = io.BytesIO()
    # The browser draws the text, so it is no matter if matplotlib's font lacks a letter.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(stream, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(stream.getvalue()).decode()}"
