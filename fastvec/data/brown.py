"""gensim's reader of the Brown corpus, as NLTK ships it."""

from collections.abc import Iterator
from pathlib import Path

from fastvec.data.sources import LineSentence
from fastvec.io.paths import PathLike


class BrownCorpus:
    """Iterates over the sentences of the Brown corpus, without punctuation.

    A token is "word/xx": the lower-case word and two letters of its part-of-speech tag.

    Parameters
    ----------
    dirname : path
        The directory of the tagged files.
    """

    def __init__(self, dirname: PathLike) -> None:
        self.dirname = dirname

    def enumerate_sentences(self) -> Iterator[tuple[Path, int, list[str]]]:
        """Yields the file, the line index and the tokens of each sentence."""
        for path in sorted(filter(Path.is_file, Path(self.dirname).iterdir())):
            for index, line in enumerate(LineSentence(path).iterate_lines()):
                pairs = (token.split("/") for token in line.split() if token.count("/") == 1)
                if words := [f"{word.lower()}/{tag[:2]}" for word, tag in pairs if tag[:2].isalpha()]:
                    yield path, index, words

    def __iter__(self) -> Iterator[list[str]]:
        return (words for _, _, words in self.enumerate_sentences())
