"""Draws weft's lead in each case as an SVG: bars from 1x on a logarithmic axis, in two columns."""

import math
from xml.etree import ElementTree

COLUMN, MARGIN, ROW, TOP = 440, 16, 20, 62
NAME_WIDTH, LABEL_WIDTH = 112, 144
# It paints its own background, so that it is legible on a page of either colour.
STYLE = """
text { font: 12px system-ui, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.title { font-size: 15px } .title, .strong { font-weight: 600 } .faint { fill: #59636e }
.paper { fill: #ffffff } .axis { stroke: #59636e } .win { fill: #2f74c0 } .loss { fill: #d1570f }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .faint { fill: #9aa4af }
  .paper { fill: #0d1117 } .axis { stroke: #9aa4af } .win { fill: #539bf5 } .loss { fill: #f0883e }
}
"""


def _add(parent, tag, style, text=None, **attributes):
    values = {key.replace("_", "-"): f"{v:.1f}" if isinstance(v, float) else str(v) for key, v in attributes.items()}
    element = ElementTree.SubElement(parent, tag, {"class": style, **values})
    element.text = text
    return element


def _rows(groups):
    return sum(len(bars) + 1.5 for _, bars in groups)


def _draw_column(svg, left, groups, low, high, bottom):
    def x(lead):
        return left + NAME_WIDTH + (COLUMN - NAME_WIDTH - LABEL_WIDTH) * math.log(lead / low) / math.log(high / low)

    for tick in (step * 10**power for power in range(-2, 4) for step in (1, 3)):
        if low <= tick <= high:
            _add(svg, "line", "axis", x1=x(tick), x2=x(tick), y1=TOP + 8 if tick == 1 else bottom, y2=bottom + 4)
            _add(svg, "text", "faint", f"{tick:g}×", x=x(tick), y=bottom + 17, text_anchor="middle")
    _add(svg, "line", "axis", x1=x(low), x2=x(high), y1=bottom, y2=bottom)
    y = TOP
    for heading, bars in groups:
        _add(svg, "text", "strong", heading, x=left, y=y + 4)
        for name, lead, peer in bars:
            y += ROW
            start, end = sorted((x(1), x(lead)))
            _add(svg, "text", "", name, x=left, y=y + 4)
            _add(svg, "rect", "win" if lead >= 1 else "loss", x=start, y=y - 6, width=max(end - start, 1.0), height=12)
            label = _add(svg, "text", "", x=end + 6, y=y + 4)
            _add(label, "tspan", "strong" if lead >= 1 else "strong loss", lead_text(lead) + "×")
            _add(label, "tspan", "faint", peer, dx=5)
        y += 1.5 * ROW


def lead_text(lead):
    """A loss is never rounded up to a tie."""
    return f"{min(lead, 0.99) if lead < 1 else lead:.{2 if lead < 10 else 1}f}"


def draw(title, subtitle, groups):
    """`groups` is a list of (heading, [(case, lead, fastest peer)])."""
    leads = [lead for _, bars in groups for _, lead, _ in bars]
    cut = min(range(1, len(groups) + 1), key=lambda i: max(_rows(groups[:i]), _rows(groups[i:])))
    columns = [column for column in (groups[:cut], groups[cut:]) if column]
    bottom = TOP + round(ROW * (max(map(_rows, columns)) - 1)) + 4
    width, height = 2 * (COLUMN + MARGIN), bottom + 28
    svg = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg", role="img", width=str(width),
                              height=str(height), viewBox=f"0 0 {width} {height}")
    ElementTree.SubElement(svg, "title").text = title
    ElementTree.SubElement(svg, "style").text = STYLE
    _add(svg, "rect", "paper", width=width, height=height, rx=6)
    _add(svg, "text", "title", title, x=MARGIN, y=24)
    _add(svg, "text", "faint", subtitle, x=MARGIN, y=42)
    for i, column in enumerate(columns):
        _draw_column(svg, MARGIN + i * COLUMN, column, min(0.9, *leads), 1.1 * max(3, *leads), bottom)
    for element in svg:
        element.tail = "\n"
    return ElementTree.tostring(svg, encoding="unicode") + "\n"
