"""A comment for a pull request: the verdict first, and the detail folded away."""

import re
from collections.abc import Iterator

from kernelmark.views import units
from kernelmark.views.document import Document
from kernelmark.views.sheets import Line, Sheet

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\n": "<br>"}
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
# GitHub links these, or notifies people of them, anywhere but in code.
_LIVE = re.compile(r"@|#\d|://|www\.|:(?!\d+:)[\w+-]+:")


def _text(text: str) -> str:
    text = units.printable(text)
    escaped = _MARKUP.sub(lambda match: f"\\{match[0]}", text).translate(str.maketrans(_ENTITIES))
    return f"<code>{escaped}</code>" if _LIVE.search(text) else escaped


def _row(line: Line, columns: int) -> str:
    texts = [_text(cell.text) for cell in line.cells]
    if line.tone in ("bad", "failed"):
        texts = [text and f"**{text}**" for text in texts]
    return f"| {' | '.join(texts + [''] * (columns - len(texts)))} |"


def _blocks(sheet: Sheet) -> Iterator[str]:
    if sheet.title:
        yield f"### {_text(sheet.title)}"
    if sheet.conclusion:
        yield f"**{_text(sheet.conclusion[0])}**"
    if sheet.subtitle:
        yield _text(sheet.subtitle)
    if sheet.lines:
        rule = "|:--|" + "--:|" * (len(sheet.headings) - 1)
        rows = (_row(line, len(sheet.headings)) for line in sheet.lines)
        yield "\n".join((f"| {' | '.join(sheet.headings)} |", rule, *rows))
    if sheet.legend:
        yield _text("; ".join(sheet.legend))
    if sheet.remarks:
        yield "\n".join(f"- {_text(text)}" for text, _ in sheet.remarks)


def render(document: Document) -> str:
    verdicts = (*document.comparison_sheets(), *document.summaries())
    blocks = [block for sheet in verdicts for block in _blocks(sheet)]
    details = [block for sheet in document.result_sheets() for block in _blocks(sheet)]
    if details and document.comparisons:
        details = ["<details><summary>Every case</summary>", *details, "</details>"]
    return "\n\n".join(blocks + details) + "\n"
