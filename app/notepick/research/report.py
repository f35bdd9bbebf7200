"""One self-contained HTML page of paragraphs, tables and plots."""

from collections.abc import Sequence
from io import StringIO
from typing import NamedTuple

import matplotlib
from jinja2 import Environment, PackageLoader
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from notepick.research.tables import Table

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9")
INK = "#1f2933"
GREY = "#7b8794"


class Section(NamedTuple):
    """A heading and what stands under it. A blank line in `text` starts a paragraph."""

    heading: str
    text: str
    tables: Sequence[Table] = ()
    figures: Sequence[Figure] = ()


def new_figure(columns: int = 1, height_inches: float = 3.6) -> tuple[Figure, list[Axes]]:
    """Make a figure as wide as the page, with a row of panels in the shared style."""
    figure = Figure(figsize=(9.6, height_inches), layout="constrained")
    panels: list[Axes] = list(figure.subplots(1, columns, squeeze=False).flat)
    for axes in panels:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(color=GREY, labelcolor=INK, labelsize=9)
        axes.grid(color="#e4e7eb", linewidth=0.8)
        axes.set_axisbelow(True)
    return figure, panels


def percent_axis(axis: Axis, label: str) -> None:
    """Label an axis of fractions in percent."""
    axis.set_major_formatter(lambda fraction, _: f"{100 * round(fraction, 9):z.3g}%")
    axis.set_label_text(label)


def render(title: str, sections: Sequence[Section]) -> str:
    """Render the page. It has no script and loads nothing."""
    environment = Environment(loader=PackageLoader("notepick.research"), autoescape=True)
    environment.filters["svg"] = _svg
    return environment.get_template("report.html").render(title=title, sections=sections)


def _svg(figure: Figure) -> str:
    drawing = StringIO()
    # A fixed salt and no date make the same results give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "notepick"}):
        figure.savefig(drawing, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    document = drawing.getvalue()
    return document[document.index("<svg") :]
