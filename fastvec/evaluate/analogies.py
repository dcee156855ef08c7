"""Analogy questions, a : a* :: b : ?, in the Google and the BATS layout."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np

from fastvec.evaluate.scores import Score, Settings
from fastvec.io.benchmark_files import Question, read_analogy_sections
from fastvec.io.paths import PathLike, get_display_name
from fastvec.io.tables import Columns
from fastvec.models.keyedvectors import KeyedVectors
from fastvec.vectors.analogy_solver import METHODS, MatchedAnalogies


@dataclass(frozen=True)
class Analogies:
    """An analogy benchmark.

    Parameters
    ----------
    name : str
        The name in the scores.
    sections : mapping of str to sequence of tuple
        The questions (a, a*, b, answer) of each relation. "/" separates alternative answers.
    """

    name: str
    sections: Mapping[str, Sequence[Question]]

    def score(self, models: Mapping[str, KeyedVectors], settings: Settings) -> list[Score]:
        """Return each method's accuracy, in total and per section, as `Benchmark.score` specifies."""
        options = self.sections.values(), settings.case_sensitive, settings.restrict_vocab
        matched = {name: MatchedAnalogies(model, *options) for name, model in models.items()}
        is_used, workers = np.all([item.is_known for item in matched.values()], axis=0), settings.workers
        is_correct = {name: matched[name].check_answers(is_used, METHODS, workers) for name in models}
        offsets = [0, *accumulate(map(len, self.sections.values()))]
        spans = [(None, slice(None)), *zip(self.sections, map(slice, offsets, offsets[1:]), strict=True)]
        scores = []
        for section, span in spans:
            used_count = int(is_used[span].sum())
            for index, method in enumerate(METHODS):
                for name, questions in matched.items():
                    value = int(is_correct[name][index, span].sum()) / used_count if used_count else None
                    counts = used_count, int(questions.is_known[span].sum()), len(is_used[span])
                    scores.append(Score(self.name, method, name, value, *counts, section=section))
        return scores


def read_analogies(
    source: PathLike, *, header: bool | None = None, columns: Columns = None, encoding: str = "utf-8"
) -> Analogies:
    """Read four-word questions, or word pairs that are combined with every other pair of their section.

    A section starts at a `: name` line or at a new file, or is named in a column.

    Parameters
    ----------
    source : str or path
        A file, a directory that is read recursively, or the name of a standard set such as "google".
    header : bool, optional
        Whether the first full row is a header. By default it is detected, and an ambiguous row is an error.
    columns : sequence of str or int, optional
        The four or two words and then, optionally, the section, by heading or by number from 1.
    encoding : str, default "utf-8"
        The encoding of the file.

    Returns
    -------
    Analogies

    Raises
    ------
    ValueError
        If a row is malformed, or the header or the columns are ambiguous.
    """
    sections = read_analogy_sections(source, header, columns, encoding)
    return Analogies(Path(get_display_name(source)).name, sections)
