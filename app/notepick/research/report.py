"""One self-contained HTML page of paragraphs, tables and plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from io import StringIO

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart, and two darker tones.
COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#e69f00",
    "#cc79a7",
    "#56b4e9",
    "#6a51a3",
    "#8c6d31",
)
INK = "#1f2933"
GREY = "#7b8794"
_RULE = "#e4e7eb"

_STYLE = f"""
body {{ font: 16px/1.55 system-ui, sans-serif; color: {INK}; background: #fff;
  max-width: 60rem; margin: 2rem auto; padding: 0 1rem }}
h2 {{ margin-top: 2.5rem; padding-top: 1rem; border-top: 1px solid {_RULE} }}
figure {{ margin: 1.5rem 0; overflow-x: auto }}
svg {{ max-width: 100%; height: auto }}
table {{ border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums }}
caption {{ text-align: left; font-weight: 600; padding-bottom: .4rem }}
th, td {{ padding: .3rem .7rem; text-align: right; border-bottom: 1px solid {_RULE} }}
th {{ vertical-align: bottom }}
th:first-child, td:first-child {{ text-align: left }}
"""


@dataclass(frozen=True)
class Table:
    """Cells already written as text; the first column names the row."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Section:
    """A heading and what stands under it. A blank line in `text` starts a paragraph."""

    heading: str
    text: str
    tables: Sequence[Table] = ()
    figures: Sequence[Figure] = ()


def new_figure(columns: int = 1, rows: int = 1, height_inches: float = 3.6) -> tuple[Figure, list[Axes]]:
    """A figure as wide as the page, and its panels in reading order, in the shared style."""
    figure = Figure(figsize=(9.6, height_inches), layout="constrained")
    panels: list[Axes] = list(figure.subplots(rows, columns, squeeze=False).flat)
    for axes in panels:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(GREY)
        axes.tick_params(color=GREY, labelcolor=INK, labelsize=9)
        axes.grid(color=_RULE, linewidth=0.8)
        axes.set_axisbelow(True)
    return figure, panels


def render(title: str, sections: Sequence[Section]) -> str:
    """The page. It has no script and loads nothing."""
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{_tag('title', title)}\n<style>{_STYLE}</style>\n</head>\n<body>\n{_tag('h1', title)}\n"
        f"{''.join(map(_section, sections))}</body>\n</html>\n"
    )


def _section(section: Section) -> str:
    parts = [
        _tag("h2", section.heading),
        *(_tag("p", paragraph) for paragraph in section.text.split("\n\n")),
        *(f"<figure>{_svg(figure)}</figure>" for figure in section.figures),
        *(f"<figure>{_table(table)}</figure>" for table in section.tables),
    ]
    return "<section>\n" + "\n".join(parts) + "\n</section>\n"


def _table(table: Table) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(_tag(tag, cell) for cell in cells) + "</tr>\n"

    return (
        f"<table>{_tag('caption', table.caption)}<thead>{row('th', table.header)}</thead>"
        f"<tbody>{''.join(row('td', cells) for cells in table.rows)}</tbody></table>"
    )


def _svg(figure: Figure) -> str:
    drawing = StringIO()
    # A fixed salt and no date make the same results give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "notepick"}):
        figure.savefig(drawing, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    document = drawing.getvalue()
    return document[document.index("<svg") :]


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"
