"""Draws a figure with matplotlib, for the report or for a column of a paper.

Every panel is drawn as wide as a column, so its type has its final size. Series differ in hatching,
or in marker and dashes, as well as in colour, so they can be told apart in grey.
"""

import io
import math
import re
import textwrap
from collections.abc import Sequence
from string import ascii_lowercase
from typing import Any

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.figure import SubFigure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from driftfish.plot.panels import BYTES_PER_UNIT, Figure, Panel, Publication, Value, number_of

# Okabe and Ito's, which colour-blind readers can tell apart. Neighbours differ in lightness.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#56b4e9", "#d55e00", "#f0e442", "#cc79a7", "#999999")
LINE_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#000000", "#d55e00", "#56b4e9")
HATCHES = ("", "", "/////", ".....", "\\" * 5, "xxxxx", "-----", "|||||", "+++++")
MARKERS = "osD^vP*X"
DASHES = ("-", "--", "-.", ":")
PUBLISHED_BACKGROUND = "#f3f0e8"
BAND_COLOUR = "#ddd6c1"
COLUMN_INCHES = 3.3
PANEL_INCHES, HEADING_INCHES, TALLEST_INCHES = 1.8, 0.45, 60
ROW_INCHES, LEGEND_ROW_INCHES = 0.11, 0.14
COLUMN_LETTERS = 50  # that fit across a panel
FEWEST_BARS, MOST_LEVEL_BARS = 6, 8  # fewer are no wider; more have their values upright
LOGARITHMIC_SPANS = {"bars": 30, "rows": 30, "lines": 10, "stacked": math.inf}
STYLE: dict[Any, Any] = {
    "font.size": 7,
    "figure.facecolor": "none",  # a panel lets its column's background through
    "savefig.facecolor": "white",
    "axes.labelsize": 7.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "patch.linewidth": 0.4,
    "patch.force_edgecolor": True,
    "hatch.linewidth": 0.4,
    "legend.frameon": False,
    "legend.columnspacing": 1,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.3,
    "text.parse_math": False,  # a result's name is text
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",  # text can be searched and edited
    "svg.hashsalt": "driftfish",  # so the same results give the same file
    "savefig.dpi": 300,
}
TITLE_POINTS, VALUE_POINTS = 8, 6
UNDATED: dict[str, dict[str, Any]] = {
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
    "png": {},
}


def _prefixed(value: float) -> str:
    for limit, prefix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= 0.9995 * limit:  # or it would round to 1e+03
            return f"{value / limit:.3g}{prefix}"
    return f"{value:.3g}"


def short(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 10_000 else _prefixed(value)


def _tick(label: str) -> str:
    """A count as it is, and a size with the largest binary prefix that divides it."""
    if label.isdigit():
        return f"{int(label):,}"
    prefix = next(each for each in "gmk" if number_of(label) % BYTES_PER_UNIT[each] == 0)
    return f"{number_of(label) // BYTES_PER_UNIT[prefix]}{prefix.upper()}"


def _ends(value: Value) -> tuple[float, float]:
    return (value[0], value[1]) if isinstance(value, list) else (value, value)


def _labels(panel: Panel) -> list[str]:
    return list(dict.fromkeys(label for values in panel.series.values() for label in values))


def _numbers(panel: Panel) -> list[float]:
    return [end for each in panel.series.values() for v in each.values() for end in _ends(v)]


def _is_logarithmic(panels: Sequence[Panel]) -> bool:
    spans = [
        (LOGARITHMIC_SPANS[each.kind] * min(_numbers(each)), max(_numbers(each))) for each in panels
    ]
    is_wide = all(low > 0 for low, _ in spans) and any(low < high for low, high in spans)
    return is_wide and panels[0].unit != "percent"


def _decade_below(panel: Panel) -> float:
    return math.pow(10, math.floor(math.log10(min(_numbers(panel)) / 2)))


def _order(panels: Sequence[Panel]) -> list[str]:
    """A series' place in this gives it the same look in all of the panels."""
    return list(dict.fromkeys(name for panel in panels for name in panel.series))


def _fill(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "hatch": HATCHES[index % len(HATCHES)]}


def _is_crowded(panel: Panel) -> bool:
    return panel.kind == "bars" and len(_labels(panel)) * len(panel.series) > MOST_LEVEL_BARS


def _is_alone(panel: Panel, label: str) -> bool:
    return sum(label in values for values in panel.series.values()) == 1


def _bars(axes: Axes, panel: Panel, order: Sequence[str]) -> None:
    labels, width = _labels(panel), 0.8 / len(panel.series)
    for index, (name, values) in enumerate(panel.series.items()):
        shift = (index + 0.5) * width - 0.4
        places = [labels.index(n) + (0 if _is_alone(panel, n) else shift) for n in values]
        ends = [_ends(value) for value in values.values()]
        axes.bar(places, [low for low, _ in ends], width, label=name, **_fill(order.index(name)))
        for place, (low, high) in zip(places, ends, strict=True):
            if high > low:
                axes.bar(
                    place, high - low, width, bottom=low, alpha=0.35, **_fill(order.index(name))
                )
            axes.annotate(
                short(low) if low == high else f"{short(low)} to\n{short(high)}",
                (place, high),
                (0, 2),
                textcoords="offset points",
                ha="center",
                fontsize=VALUE_POINTS,
                rotation=90 if _is_crowded(panel) else 0,
            )
    letters = max(1, COLUMN_LETTERS // max(len(labels), 3) - 2)
    wrapped = [textwrap.fill(label, letters, break_long_words=False) for label in labels]
    axes.set_xticks(range(len(labels)), wrapped)
    middle, span = (len(labels) - 1) / 2, max(len(labels), min(3, FEWEST_BARS / len(panel.series)))
    axes.set_xlim(middle - span / 2, middle + span / 2)


def _lines(axes: Axes, panel: Panel, order: Sequence[str]) -> None:
    labels = sorted(_labels(panel), key=number_of)
    for name, values in panel.series.items():
        index = order.index(name)
        points = sorted((number_of(label), _ends(value)[0]) for label, value in values.items())
        axes.plot(
            [x for x, _ in points],
            [y for _, y in points],
            label=name,
            color=LINE_COLOURS[index % len(LINE_COLOURS)],
            linestyle=DASHES[index % len(DASHES)],
            linewidth=1,
            marker=MARKERS[index % len(MARKERS)],
            markersize=4,
            markerfacecolor="none",  # so that equal lines do not hide each other
        )
    if panel.band:
        low, high, meaning = panel.band
        axes.axhspan(low, high, color=BAND_COLOUR, linewidth=0)
        place = axes.get_yaxis_transform()
        middle = (low + high) / 2
        axes.text(0.01, middle, meaning, transform=place, va="center", fontsize=VALUE_POINTS)
    if number_of(labels[0]) > 0:
        axes.set_xscale("log", base=2)
    named = labels[:: math.ceil(len(labels) / 8)]
    axes.set_xticks([number_of(label) for label in named], [_tick(label) for label in named])
    axes.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)


def _rows(axes: Axes, panel: Panel, order: Sequence[str]) -> None:
    labels = _labels(panel)
    reached = dict.fromkeys(labels, 0.0)
    is_stacked = panel.kind == "stacked"
    height = 0.8 if is_stacked else 0.86 / len(panel.series)
    for index, (name, values) in enumerate(panel.series.items()):
        shift = 0 if is_stacked else (index + 0.5) * height - 0.43
        bars = axes.barh(
            [labels.index(n) + (0 if _is_alone(panel, n) else shift) for n in values],
            [_ends(value)[0] for value in values.values()],
            height,
            left=[reached[label] for label in values] if is_stacked else None,
            label=name,
            **_fill(order.index(name)),
        )
        for label, value in values.items():
            reached[label] += _ends(value)[0]
        if not is_stacked:
            texts = [short(_ends(value)[0]) for value in values.values()]
            axes.bar_label(bars, texts, padding=2, fontsize=VALUE_POINTS)
    axes.set_yticks(range(len(labels)), labels, fontsize=VALUE_POINTS)
    axes.set_ylim(len(labels) - 0.4, -0.6)


def _panel(place: SubFigure, panel: Panel, peers: Sequence[Panel], title: str) -> None:
    """`peers` are the column's panels, itself included. Those of one unit get one kind of scale."""
    axes, order = place.add_subplot(), panel.order or _order(peers)
    {"bars": _bars, "lines": _lines}.get(panel.kind, _rows)(axes, panel, order)

    values, labels = (axes.xaxis, axes.yaxis) if panel.is_sideways else (axes.yaxis, axes.xaxis)
    set_limits = axes.set_xlim if panel.is_sideways else axes.set_ylim
    unit = panel.unit
    if _is_logarithmic([each for each in peers if each.unit == unit]):
        (axes.set_xscale if panel.is_sideways else axes.set_yscale)("log")
        values.set_major_locator(LogLocator(numticks=6 if panel.is_sideways else 9))
        values.set_minor_formatter(NullFormatter())
        set_limits(_decade_below(panel), 4 * values.get_data_interval()[1])
        unit += " (log scale)"
    else:
        headroom = 1.35 if _is_crowded(panel) else 1.2  # for the values
        set_limits(0, headroom * values.get_data_interval()[1] or 1)
    values.set_major_formatter(FuncFormatter(lambda value, _: _prefixed(value)))
    values.grid(color="#dddddd", linewidth=0.5)
    values.set_label_text(unit if panel.is_sideways else re.sub(r" (?=per |\()", "\n", unit))
    labels.set_label_text(panel.across)
    if title:
        place.suptitle(title, fontsize=TITLE_POINTS)


def _legend_columns(names: Sequence[str]) -> int:
    handle_letters = 7
    most = max(1, (COLUMN_LETTERS + 10) // (max(map(len, names)) + handle_letters))
    return math.ceil(len(names) / math.ceil(len(names) / most))


def _heights(panels: Sequence[Panel]) -> list[float]:
    """In inches: that of each panel, and then that of their legend, which may be empty."""
    heights = []
    for panel in panels:
        bars = len(_labels(panel)) * (1 if panel.kind == "stacked" else len(panel.series) ** 0.8)
        sideways = min(0.7 + ROW_INCHES * bars, TALLEST_INCHES)
        heights.append(sideways if panel.is_sideways else PANEL_INCHES)
    names = _order(panels)
    rows = math.ceil(len(names) / _legend_columns(names)) if len(names) > 1 else 0
    return [*heights, 0.05 + LEGEND_ROW_INCHES * rows]


def _column(place: SubFigure, panels: Sequence[Panel], titles: Sequence[str]) -> None:
    """The panels one below the other, and one legend for all."""
    grid = place.subfigures(len(panels) + 1, 1, squeeze=False, height_ratios=_heights(panels))
    *places, foot = grid.flat
    keys: dict[str, Artist] = {}
    for each, panel, title in zip(places, panels, titles, strict=True):
        _panel(each, panel, panels, title)
        handles, names = each.axes[0].get_legend_handles_labels()
        keys |= dict(zip(names, handles, strict=True))
    if len(keys) > 1:
        foot.legend(keys.values(), keys, loc="center", ncols=_legend_columns(list(keys)))


def _published(place: SubFigure, published: Publication) -> None:
    title = f"Published, on other hardware\n{published.machine}"
    place.set_facecolor(PUBLISHED_BACKGROUND)
    if published.panel:
        _column(place, [published.panel], [title])
        return
    text = "The paper shows this only as a graph. Its text says:\n\n"
    text += textwrap.fill(published.remark, COLUMN_LETTERS)
    place.text(0.05, 0.75, text, va="top", linespacing=1.4)
    place.suptitle(title, fontsize=TITLE_POINTS)


def _save(canvas: Canvas, form: str) -> bytes:
    image = io.BytesIO()
    canvas.savefig(image, format=form, metadata=UNDATED[form])
    return image.getvalue()


def for_report(figure: Figure) -> bytes:
    """As SVG: our panels two abreast, and then the paper's, on its own axes and background."""
    count = len(figure.panels) + bool(figure.published)
    rows, columns = math.ceil(count / 2), min(count, 2)
    height = max(sum(_heights([panel])) for panel in figure.panels) + HEADING_INCHES
    with matplotlib.style.context(["default", STYLE]):
        canvas = Canvas((COLUMN_INCHES * columns, height * rows), layout="constrained")
        places = canvas.subfigures(rows, columns, squeeze=False).flat
        heading = "Our results\n" if figure.published else ""
        for panel in figure.panels:
            _column(next(places), [panel], [heading + panel.title])
        if figure.published:
            _published(next(places), figure.published)
        return _save(canvas, "svg")


def for_column(figure: Figure) -> dict[str, bytes]:
    """Our panels alone, as "pdf", "svg" and "png". The heading is left to the author's caption."""
    lettered = zip(ascii_lowercase, figure.panels, strict=False)
    titles = [f"({letter}) {panel.title}" for letter, panel in lettered]
    with matplotlib.style.context(["default", STYLE]):
        canvas = Canvas((COLUMN_INCHES, sum(_heights(figure.panels))), layout="constrained")
        _column(
            canvas.add_subfigure(canvas.add_gridspec()[0]),
            figure.panels,
            titles if len(titles) > 1 else [""],
        )
        canvas.draw_without_rendering()  # long labels need a second pass to find their room
        return {form: _save(canvas, form) for form in UNDATED}
