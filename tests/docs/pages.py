"""Reads the manual's Markdown: its code blocks, and the prose around them."""

import pathlib
import re
from typing import NamedTuple

ROOT = pathlib.Path(__file__).parents[2]
_FENCED = re.compile(r"^ *(?P<fence>```+|~~~+)(?P<info>.*)\n(?P<text>(?:.*\n)*?) *(?P=fence)$", re.MULTILINE)


class Block(NamedTuple):
    """One that opens with ```sh status=1 has the kind "sh status" and the value "1"."""

    line: int
    kind: str
    value: str
    text: str


class Page(NamedTuple):
    path: pathlib.Path
    text: str

    @property
    def blocks(self) -> list[Block]:
        blocks = []
        for match in _FENCED.finditer(self.text):
            kind, _, value = match["info"].partition("=")
            blocks.append(Block(self.text.count("\n", 0, match.start()) + 1, kind, value, match["text"]))
        return blocks

    @property
    def prose(self) -> str:
        return _FENCED.sub("", self.text)

    @property
    def anchors(self) -> list[str]:
        """As GitHub makes them of the headings."""
        headings = re.findall(r"^#+ (.*)", self.prose, re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    @property
    def links(self) -> list[str]:
        """Those within the repository."""
        return re.findall(r"\]\((?!https?:)([^)]*)\)", re.sub(r"`[^`\n]*`", "", self.prose))


def read_page(path: pathlib.Path) -> Page:
    return Page(path, path.read_text())


PAGES = [read_page(path) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]]
