#!/usr/bin/env python3
"""Draws its input as a terminal, in SVG: `make -s demo | scripts/draw_output.py > docs/demo.svg`."""

import sys
from xml.etree import ElementTree

COLUMNS = 124
CELL_WIDTH, CELL_HEIGHT, MARGIN = 7.3, 15, 14
COLOURS = {"==> ": "#7ee787", "$ ": "#79c0ff", "": "#c9d1d9"}


def draw(lines: list[str]) -> str:
    width, height = round(COLUMNS * CELL_WIDTH + 2 * MARGIN), len(lines) * CELL_HEIGHT + 2 * MARGIN
    picture = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}")
    picture.attrib |= {"width": str(width), "font-family": "monospace", "font-size": "12", "xml:space": "preserve"}
    ElementTree.SubElement(picture, "rect", width="100%", height="100%", rx="6", fill="#0d1117")
    for row, line in enumerate(lines, start=1):
        if line:
            colour = next(colour for prefix, colour in COLOURS.items() if line.startswith(prefix))
            text = ElementTree.SubElement(picture, "text", x=str(MARGIN), y=str(MARGIN + row * CELL_HEIGHT - 3))
            text.set("fill", colour)
            text.text = line if len(line) <= COLUMNS else line[: COLUMNS - 3] + "..."
            text.tail = "\n"
    return ElementTree.tostring(picture, encoding="unicode")


if __name__ == "__main__":
    print(draw(sys.stdin.read().strip().splitlines()))
