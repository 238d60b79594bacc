"""A report as one self-contained HTML file to print, and as a Word file to edit."""

import base64
import unicodedata
from collections.abc import Sequence
from io import BytesIO

import docx
from docx.document import Document
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.shared import Mm, Pt
from docx.text.paragraph import Paragraph as WordParagraph

from tocsin.dashboards.pages import templates
from tocsin.dashboards.report.blocks import Block, Heading, Paragraph, Picture, Table, printable

_WIDTH_MM = 170
_FIGURE_COLUMN_MM = 25
_STYLES = {"body": "Normal", "note": "Caption", "bullet": "List Bullet", "quote": "Quote"}


def as_html(blocks: Sequence[Block]) -> bytes:
    """Return a page with no script, that asks no host for anything."""
    template = templates.get_template("report.html")
    kinds = [(type(block).__name__, block) for block in blocks]
    return template.render(blocks=kinds, base64=lambda png: base64.b64encode(png).decode()).encode()


def as_word(blocks: Sequence[Block]) -> bytes:
    """Return a Word file in the built-in styles, which an agency's template will restyle."""
    document = docx.Document()
    document.core_properties.author = "Tocsin"
    document.core_properties.comments = ""
    document.styles["Normal"].font.name = "Calibri"
    (section,) = document.sections
    section.page_width, section.page_height = Mm(210), Mm(297)
    section.left_margin = section.right_margin = Mm((210 - _WIDTH_MM) / 2)
    for block in blocks:
        match block:
            case Heading():
                _write(document.add_heading(level=block.level), block.text)
            case Paragraph():
                _write(document.add_paragraph(style=_STYLES[block.style]), block.text)
            case Picture():
                document.add_paragraph(
                    block.title, "Caption"
                ).paragraph_format.keep_with_next = True
                document.add_picture(BytesIO(block.png), width=Mm(_WIDTH_MM))
            case Table():
                _add_table(document, block)
    file = BytesIO()
    document.save(file)
    return file.getvalue()


FORMATS = {"html": as_html, "docx": as_word}
"""By the file's extension."""


def _add_table(document: Document, block: Table) -> None:
    table = document.add_table(0, len(block.columns), "Light List Accent 1")
    table.autofit = False
    first, *others = table.columns
    first.width = Mm(_WIDTH_MM - _FIGURE_COLUMN_MM * len(others))
    for column in others:
        column.width = Mm(_FIGURE_COLUMN_MM)
    for row in (block.columns, *block.rows):
        for place, (cell, text) in enumerate(zip(table.add_row().cells, row, strict=True)):
            (paragraph,) = cell.paragraphs
            run = paragraph.add_run(printable(text))
            run.font.size, run.bold = Pt(9), row is block.columns
            paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT if place else WD_ALIGN_PARAGRAPH.LEFT
    document.add_paragraph()


def _write(paragraph: WordParagraph, text: str) -> None:
    """Word does not work out a paragraph's direction: like a browser, go by its first letter."""
    run = paragraph.add_run(printable(text))
    directions = (unicodedata.bidirectional(letter) for letter in text if letter.isalpha())
    if next(directions, "L") != "L":
        run.font.rtl = True
        paragraph._p.get_or_add_pPr().append(OxmlElement("w:bidi"))
