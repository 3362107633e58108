"""The code that the README and the pages of docs/ show."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def fenced(page):
    """Each fenced block's language and text."""
    return re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text(), re.DOTALL | re.MULTILINE)


def block(page, words):
    """The one block, fenced or indented, that has these words."""
    prose = re.sub(r"^```.*?^```", "", PAGES[page].read_text(), flags=re.DOTALL | re.MULTILINE)
    indented = map(textwrap.dedent, re.findall(r"(?<=\n\n)(?: {4}.*\n)+", prose))
    (found,) = [text for text in [*(text for _, text in fenced(page)), *indented] if words in text]
    return found
