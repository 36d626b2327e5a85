"""Cost against fleet size, as SVG."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from bench.report import Point

WIDTH, HEIGHT = 280, 230
LEFT, RIGHT, TOP, BOTTOM = 30, 245, 55, 185
INK, LINE = "#444", "#1f6feb"


def _add(parent: Element, tag: str, text: str | None = None, **attributes: object) -> Element:
    shown = {name: f"{value:.1f}" if isinstance(value, float) else str(value) for name, value in attributes.items()}
    element = SubElement(parent, tag, {name.replace("_", "-"): value for name, value in shown.items()})
    element.text = text
    return element


def _panel(panel: Element, title: str, sizes: list[int], values: list[float]) -> None:
    """Both axes are linear, from zero."""
    xs = [LEFT + (RIGHT - LEFT) * size / max(sizes) for size in sizes]
    ys = [BOTTOM - (BOTTOM - TOP) * value / (max(values) or 1) for value in values]
    _add(panel, "text", title, x=WIDTH / 2, y=22, font_weight="bold")
    _add(panel, "text", "groups", x=WIDTH / 2, y=BOTTOM + 34)
    _add(panel, "path", d=f"M{LEFT},{TOP}V{BOTTOM}H{RIGHT}", fill="none", stroke="#bbb")
    line = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
    _add(panel, "polyline", points=line, fill="none", stroke=LINE, stroke_width=2)
    for x, y, size, value in zip(xs, ys, sizes, values, strict=True):
        _add(panel, "circle", cx=x, cy=y, r=3, fill=LINE)
        _add(panel, "text", f"{value:,.0f}", x=x - 4, y=y - 7, text_anchor="end")
        _add(panel, "text", f"{size:,}", x=x, y=BOTTOM + 16)


def plot(points: list[Point]) -> str:
    series = {
        "AWS calls in one drift check": [point.rest.total_calls for point in points],
        "CPU for one drift check, ms": [point.rest.cpu_ms for point in points],
        "Peak memory, MiB": [point.peak_mib for point in points],
    }
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", width=str(WIDTH * len(series)), height=str(HEIGHT))
    _add(svg, "rect", width="100%", height="100%", fill="white")
    panels = _add(svg, "g", font_family="sans-serif", font_size=12, text_anchor="middle", fill=INK)
    for place, (title, values) in enumerate(series.items()):
        panel = _add(panels, "g", transform=f"translate({place * WIDTH})")
        _panel(panel, title, [point.rest.groups for point in points], values)
    indent(svg)
    return tostring(svg, encoding="unicode") + "\n"
