"""English text without a download: the docstrings and comments of Python's standard library."""

import os
import re
import sysconfig
from collections.abc import Iterator
from pathlib import Path

# Tests, third-party packages, and generated tables.
EXCLUDED = {"site-packages", "dist-packages", "test", "tests", "idle_test", "encodings", "__pycache__"}
# Ten times as fast as parsing. Short strings are matched to skip any # or quotes inside them.
STRING_OR_COMMENTS = re.compile(
    r'''"""([^"\\]*+(?:(?:\\.|"(?!""))[^"\\]*+)*+)"""'''
    r"""|'''([^'\\]*+(?:(?:\\.|'(?!''))[^'\\]*+)*+)'''"""
    r"|#([^\n]*+(?:\n[ \t]*+#[^\n]*+)*+)"
    r"""|"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'""",
    re.DOTALL,
)
PARAGRAPH_BREAK = re.compile(r"\n[ \t#]*+\n")
ESCAPE = re.compile(r"\\.")
WORD = re.compile(r"[a-z]+(?:'[a-z]{1,2}\b)?")
MIN_WORD_COUNT = 4
# Prose is mostly letters; tables and code are not.
MIN_LETTER_FRACTION = 0.8


def _read_sources() -> Iterator[str]:
    for parent, directories, names in os.walk(sysconfig.get_path("stdlib")):
        directories[:] = sorted(set(directories) - EXCLUDED)
        for name in sorted(names):
            if name.endswith(".py"):
                yield Path(parent, name).read_text("utf-8", "replace")


def _extract_paragraphs(source: str) -> Iterator[str]:
    for parts in STRING_OR_COMMENTS.findall(source):
        if text := "".join(parts):
            yield from PARAGRAPH_BREAK.split(text)


def read_stdlib_sentences() -> list[list[str]]:
    """A list of lower-cased words for each paragraph, without duplicates, in the same order on every call."""
    sentences = {}
    for source in _read_sources():
        for paragraph in _extract_paragraphs(source):
            words = WORD.findall(ESCAPE.sub(" ", paragraph).lower())
            if len(words) >= MIN_WORD_COUNT and ">>>" not in paragraph:
                visible = "".join(paragraph.replace("#", "").split())
                if sum(map(len, words)) >= MIN_LETTER_FRACTION * len(visible):
                    sentences[" ".join(words)] = words
    return list(sentences.values())
