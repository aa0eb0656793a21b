"""The parts of a self-contained HTML page. Each function escapes the text that it is given."""

import base64
from collections.abc import Sequence
from html import escape

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.4rem }
h2 { font-size: 1.2rem; margin-top: 2rem }
h1, h2, p, figcaption { overflow-wrap: anywhere }
figure { margin: 1.5rem 0 }
figcaption { font-weight: 600 }
img { max-width: 100% }
div { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: .3rem .8rem; text-align: right; border-bottom: 1px solid #ccc }
th:first-child, td:first-child { text-align: left }
"""


def document(title: str, parts: Sequence[str]) -> str:
    """Returns a page with these parts, which the other functions make."""
    body = "\n".join(parts)
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="generator" content="pcsimp">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{escape(title)}</title>
<style>{_STYLE}</style>
<h1>{escape(title)}</h1>
{body}
</html>
"""


def heading(text: str) -> str:
    """Returns the heading of a section."""
    return f"<h2>{escape(text)}</h2>"


def paragraph(text: str) -> str:
    """Returns a paragraph."""
    return f"<p>{escape(text)}</p>"


def table(rows: Sequence[Sequence[str]]) -> str:
    """Returns a table, whose first row is its headings."""
    lines = [_row(rows[0], "th"), *(_row(row, "td") for row in rows[1:])]
    return f"<div><table>{''.join(lines)}</table></div>"


def _row(cells: Sequence[str], tag: str) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def picture(caption: str, png: bytes) -> str:
    """Returns a picture under its caption."""
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    image = f'<img alt="{escape(caption)}" src="{source}">'
    return f"<figure><figcaption>{escape(caption)}</figcaption>{image}</figure>"
