"""Multiple-choice synonym questions, in the style of the TOEFL set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastvec.evaluate.scores import Score, Settings, compute_wilson_interval
from fastvec.io.paths import PathLike
from fastvec.io.tables import Columns, Layout, Table, read_table
from fastvec.models.keyedvectors import KeyedVectors
from fastvec.vectors.word_matching import compute_pair_cosines

WORD = "word|question|target|prompt|stem"
ANSWER = "answer|correct|correctanswer|synonym"
CHOICE = r"[a-z]+\d+|(choice|option|distractor|wrong)([a-i]|s|answer)?"
LAYOUT = Layout(3, [f"{WORD} {ANSWER} {CHOICE}", f"{WORD} {ANSWER} a b"], is_ragged=True)
CHOICE_INDICES = {mark: index for marks in ("abcdefghi", "123456789") for index, mark in enumerate(marks)}


class ChoiceQuestion(NamedTuple):
    """A `word`, its synonym (`answer`), and the wrong choices (`distractors`)."""

    word: str
    answer: str
    distractors: Sequence[str]


@dataclass(frozen=True)
class ChoiceQuestions:
    """A multiple-choice benchmark. A question is known if all of its words are, and a tie is incorrect.

    Parameters
    ----------
    name : str
        The name in the scores.
    questions : sequence of ChoiceQuestion

    Raises
    ------
    ValueError
        If a question has no distractors, or its answer is one of them.
    """

    name: str
    questions: Sequence[ChoiceQuestion]

    def __post_init__(self) -> None:
        for word, answer, distractors in self.questions:
            if isinstance(distractors, str) or not len(distractors) or answer in distractors:
                raise ValueError(f"the distractors of {word!r} must be a non-empty list without the answer")

    def score(self, models: Mapping[str, KeyedVectors], settings: Settings) -> list[Score]:
        """Return each model's accuracy, as `Benchmark.score` specifies."""
        margins = {name: self._compute_margins(model, settings) for name, model in models.items()}
        is_used = ~np.isnan(list(margins.values())).any(axis=0)
        used_count, scores = int(is_used.sum()), []
        for name, margin in margins.items():
            value = float((margin[is_used] > 0).mean()) if used_count else None
            interval = None if value is None else compute_wilson_interval(value, used_count)
            counts = used_count, int(np.isfinite(margin).sum()), len(margin)
            scores.append(Score(self.name, "accuracy", name, value, *counts, interval))
        return scores

    def _compute_margins(self, model: KeyedVectors, settings: Settings) -> np.ndarray:
        """Returns each answer's cosine minus the highest cosine of a distractor."""
        words = [word for word, answer, others in self.questions for _ in (answer, *others)]
        choices = [choice for _, answer, others in self.questions for choice in (answer, *others)]
        options = settings.case_sensitive, settings.restrict_vocab, settings.unseen
        cosines = compute_pair_cosines(model, words, choices, *options)
        starts = np.cumsum([0, *(1 + len(others) for _, _, others in self.questions)])[:-1]
        answer_cosines = cosines[starts]
        cosines[starts] = -np.inf
        return answer_cosines - np.maximum.reduceat(cosines, starts)


def read_choices(
    path: PathLike, *, header: bool | None = None, columns: Columns = None, encoding: str = "utf-8"
) -> ChoiceQuestions:
    """Read rows of a word, its synonym and the wrong choices.

    A column headed `answer`, or selected by `columns`, may also repeat a choice, or hold its letter or its
    number from 1.

    Parameters
    ----------
    path : str or path
        The file.
    header : bool, optional
        Whether the first full row is a header. By default it is detected, and an ambiguous row is an error.
    columns : sequence of str or int, optional
        The word, the answer and then the choices, by heading or by number from 1.
    encoding : str, default "utf-8"
        The encoding of the file.

    Returns
    -------
    ChoiceQuestions

    Raises
    ------
    ValueError
        If a row is malformed, or the header or the columns are ambiguous.
    """
    table = read_table(path, LAYOUT, header, columns, encoding)
    selected = _find_columns(table) if columns is None else table.resolve_columns(columns)
    if len(selected) < 3:
        raise table.create_column_error("a word, its synonym and a wrong choice", selected)
    word_column, answer_column, *choice_columns = selected
    answers, all_choices = table.get_words(answer_column), list(table.select_cells(choice_columns))
    if _has_only_marks(table, answer_column) and not all(_has_only_marks(table, i) for i in choice_columns):
        choice_cells = list(map(table.get_cells, choice_columns[:9]))
        for index, mark in enumerate(answers):
            if CHOICE_INDICES[mark.lower()] >= len(choice_cells):
                raise table.create_row_error(index, f"the answer {mark!r} is not among the choices")
            answers[index] = choice_cells[CHOICE_INDICES[mark.lower()]][index]
    questions = []
    for index, (word, answer) in enumerate(zip(table.get_words(word_column), answers, strict=True)):
        distractors = [choice for choice in all_choices[index] if choice.casefold() != answer.casefold()]
        if not answer or not distractors:
            raise table.create_row_error(index, "expected a word, its synonym and a wrong choice")
        questions.append(ChoiceQuestion(word, answer, distractors))
    return ChoiceQuestions(Path(table.name).name, questions)


def _has_only_marks(table: Table, column: int) -> bool:
    return all(cell.lower() in CHOICE_INDICES for cell in table.get_cells(column))


def _find_columns(table: Table) -> list[int]:
    """Returns the columns of the word, of the answer and of the choices."""
    word, answer = table.find_column(WORD), table.find_column(*ANSWER.split("|"))
    others = [column for column in table.columns if column not in (word, answer)]
    if word is None or answer is None:
        marked = [column for column in table.text_columns if _has_only_marks(table, column)]
        if word is not None or answer is not None or table.numeric_columns or len(marked) == 1:
            raise table.create_column_error("the word and the answer", table.columns)
        return others
    # If headings identify the choices, the remaining columns are notes.
    choices = [column for column in table.match_columns(rf"{CHOICE}|[a-i1-9]") if column in others]
    return [word, answer, *(choices or others)]
