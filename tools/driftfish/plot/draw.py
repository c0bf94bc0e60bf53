"""Draws a figure with matplotlib: our panels, and a paper's on its own axes and background."""

import io
import math
import textwrap
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from driftfish.plot.panels import Figure, Panel, Publication, Value, number_of

# Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#000000")
MARKERS = "osD^vP*X"
PUBLISHED_BACKGROUND = "#f3f0e8"
PANEL_INCHES = (4.6, 3.9)
ROW_INCHES = 0.25
LOGARITHMIC_SPANS = {"bars": 30, "rows": 30, "lines": 10, "stacked": math.inf}
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "text.parse_math": False,  # a result's name is text
    "svg.hashsalt": "driftfish",  # so the same results give the same file
}


def short(value: float) -> str:
    for limit, prefix in ((1e9, "G"), (1e6, "M"), (1e4, "k")):
        if value >= limit:
            return f"{value / (1e3 if prefix == 'k' else limit):.3g}{prefix}"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _ends(value: Value) -> tuple[float, float]:
    return (value[0], value[1]) if isinstance(value, list) else (value, value)


def _labels(panel: Panel) -> list[str]:
    return list(dict.fromkeys(label for values in panel.series.values() for label in values))


def _is_logarithmic(panel: Panel) -> bool:
    numbers = [end for each in panel.series.values() for v in each.values() for end in _ends(v)]
    is_wide = 0 < LOGARITHMIC_SPANS[panel.kind] * min(numbers) < max(numbers)
    return is_wide and panel.unit != "percent"


def _decade_below(panel: Panel) -> float:
    least = min(_ends(value)[0] for each in panel.series.values() for value in each.values())
    return math.pow(10, math.floor(math.log10(least / 2)))


def _bars(axes: Axes, panel: Panel, hatch: str = "") -> None:
    labels, width = _labels(panel), 0.8 / len(panel.series)
    for index, (name, values) in enumerate(panel.series.items()):
        places = [labels.index(label) - 0.4 + (index + 0.5) * width for label in values]
        ends = [_ends(value) for value in values.values()]
        colour = COLOURS[index % len(COLOURS)]
        lows = [low for low, _ in ends]
        axes.bar(places, lows, width, label=name, color=colour, hatch=hatch, edgecolor="white")
        for place, (low, high) in zip(places, ends, strict=True):
            if high > low:
                axes.bar(place, high - low, width, bottom=low, color=colour, alpha=0.35)
            text = short(low) if low == high else f"{short(low)} to {short(high)}"
            axes.annotate(
                text, (place, high), (0, 2), textcoords="offset points", ha="center", fontsize=7.5
            )
    wrap = 13 if len(labels) < 5 else 9
    axes.set_xticks(
        range(len(labels)), [textwrap.fill(label, wrap, break_long_words=False) for label in labels]
    )
    axes.set_xlim(min(-0.6, len(labels) / 2 - 2), max(len(labels) - 0.4, len(labels) / 2 + 1))


def _lines(axes: Axes, panel: Panel) -> None:
    labels = sorted(_labels(panel), key=number_of)
    for index, (name, values) in enumerate(panel.series.items()):
        points = sorted((number_of(label), _ends(value)[0]) for label, value in values.items())
        axes.plot(
            [x for x, _ in points],
            [y for _, y in points],
            label=name,
            color=COLOURS[index % len(COLOURS)],
            marker=MARKERS[index % len(MARKERS)],
            markersize=max(3, 7 - index),  # so that equal lines do not hide each other
            linewidth=1.3,
        )
    if number_of(labels[0]) > 0:
        axes.set_xscale("log", base=2)
    axes.set_xticks([number_of(label) for label in labels], [label.upper() for label in labels])
    axes.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)


def _rows(axes: Axes, panel: Panel) -> None:
    labels = _labels(panel)
    reached = dict.fromkeys(labels, 0.0)
    is_stacked = panel.kind == "stacked"
    height = 0.8 if is_stacked else 0.86 / len(panel.series)
    for index, (name, values) in enumerate(panel.series.items()):
        shift = 0 if is_stacked else (index + 0.5) * height - 0.43
        is_alone = {n: sum(n in each for each in panel.series.values()) == 1 for n in values}
        bars = axes.barh(
            [labels.index(label) + (0 if is_alone[label] else shift) for label in values],
            [_ends(value)[0] for value in values.values()],
            height,
            left=[reached[label] for label in values] if is_stacked else None,
            label=name,
            color=COLOURS[index % len(COLOURS)],
            hatch="xx" if index >= len(COLOURS) else "",
            edgecolor="white",
            linewidth=0.3,
        )
        for label, value in values.items():
            reached[label] += _ends(value)[0]
        if not is_stacked:
            texts = [short(_ends(value)[0]) for value in values.values()]
            axes.bar_label(bars, texts, padding=2, fontsize=7)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)


def _panel(axes: Axes, panel: Panel, title: str, hatch: str = "") -> None:
    is_sideways = panel.kind in ("rows", "stacked")
    if is_sideways:
        _rows(axes, panel)
    elif panel.kind == "lines":
        _lines(axes, panel)
    else:
        _bars(axes, panel, hatch)

    values, labels = (axes.xaxis, axes.yaxis) if is_sideways else (axes.yaxis, axes.xaxis)
    set_limits = axes.set_xlim if is_sideways else axes.set_ylim
    unit = panel.unit
    if _is_logarithmic(panel):
        (axes.set_xscale if is_sideways else axes.set_yscale)("log")
        values.set_major_locator(LogLocator(numticks=12))
        values.set_minor_formatter(NullFormatter())
        set_limits(_decade_below(panel), 2.5 * values.get_data_interval()[1])
        unit += " (logarithmic)"
    else:
        set_limits(0, 1.12 * values.get_data_interval()[1] or 1)
    values.set_major_formatter(FuncFormatter(lambda value, _: short(value)))
    values.grid(color="#dddddd", linewidth=0.6)
    values.set_label_text(textwrap.fill(unit, 42))
    labels.set_label_text(panel.across)
    axes.set_title(title, loc="left")
    if len(panel.series) > 1 and is_sideways:
        axes.legend(loc="upper right")
    elif len(panel.series) > 1:
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=3, columnspacing=1)


def _published(axes: Axes, published: Publication) -> None:
    title = f"Published, on other hardware\n{published.machine}"
    axes.set_facecolor(PUBLISHED_BACKGROUND)
    if published.panel:
        _panel(axes, published.panel, title, hatch="//")
        return
    text = "The paper shows this only as a graph. Its text says:\n\n"
    text += textwrap.fill(published.remark, 50)
    axes.text(
        0.05, 0.92, text, transform=axes.transAxes, va="top", linespacing=1.4, in_layout=False
    )
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    axes.set_title(title, loc="left")


def render(figure: Figure, forms: list[str]) -> list[bytes]:
    """The figure in each form, such as "svg" or "png"."""
    count = len(figure.panels) + bool(figure.published)
    columns, rows = (2, 2) if count == 4 else (count, 1)
    size = (PANEL_INCHES[0] * max(columns, 2), PANEL_INCHES[1] * rows)
    if figure.panels[0].kind == "rows":
        size = (size[0], min(1.5 + ROW_INCHES * len(_labels(figure.panels[0])), 60))
    with matplotlib.rc_context(STYLE):
        canvas = Canvas(figsize=size, layout="constrained")
        places = [canvas.add_subplot(rows, columns, index + 1) for index in range(count)]
        for axes, panel in zip(places, figure.panels, strict=False):
            _panel(axes, panel, f"Measured here\n{panel.title}")
        if figure.published:
            _published(places[-1], figure.published)
        images = []
        for form in forms:
            image = io.BytesIO()
            undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(form)
            canvas.savefig(image, format=form, dpi=110, metadata=undated)
            images.append(image.getvalue())
        return images
