"""The extrinsic benchmark: classification of labelled texts by their pooled vectors."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fastvec.evaluate.classifier import cross_validate
from fastvec.evaluate.scores import Score, Settings
from fastvec.integrations.pooling import TextPooler, as_documents
from fastvec.io import tables
from fastvec.io.datasets import resolve_path
from fastvec.io.paths import PathLike, get_display_name
from fastvec.io.tables import Columns, Layout, Table, list_selectors, normalize_label, read_text
from fastvec.models.keyedvectors import KeyedVectors

LABEL = ("labels?", "class|category|sentiment|polarity|target|topic")
TEXT = ("text", "sentence|review|document|content|body|message|tweet|comment")
LAYOUT = Layout(2, [f"{'|'.join(LABEL)} {'|'.join(TEXT)}"])
FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


@dataclass(frozen=True)
class LabelledTexts:
    """A text classification benchmark. A model knows a text if it knows one of its words.

    Parameters
    ----------
    name : str
        The name in the scores.
    texts, labels : sequence of str
        The texts, and the class of each.

    Raises
    ------
    ValueError
        If the lengths differ.
    """

    name: str
    texts: Sequence[str]
    labels: Sequence[str]

    def __post_init__(self) -> None:
        if len(self.texts) != len(self.labels):
            raise ValueError(f"there are {len(self.texts)} texts but {len(self.labels)} labels")

    def score(self, models: Mapping[str, KeyedVectors], settings: Settings) -> list[Score]:
        """Return each model's accuracy and token coverage, as `Benchmark.score` specifies."""
        folds, seed, workers = settings.folds, settings.seed, settings.workers
        corpus = as_documents(self.texts, settings.tokenize, workers)
        poolers = (TextPooler(model, settings.weighting, workers=workers) for model in models.values())
        results = [pooler.fit_pool(corpus) for pooler in poolers]
        is_used = np.all([pooled.known_tokens > 0 for pooled in results], axis=0)
        labels, accuracies, coverages = np.asarray(self.labels)[is_used], [], []
        for name, pooled in zip(models, results, strict=True):
            counts = len(labels), int(np.count_nonzero(pooled.known_tokens)), len(is_used)
            value, interval = None, None
            if is_used.any():
                features = pooled.vectors[is_used]
                result = cross_validate(features, labels, folds=folds, seed=seed, workers=workers)
                value, interval = result.accuracy, result.interval
            accuracies.append(Score(self.name, "accuracy", name, value, *counts, interval))
            coverages.append(Score(self.name, "tokens known", name, pooled.coverage, *counts))
        return accuracies + coverages


def read_labelled(
    source: PathLike | Sequence[PathLike],
    *,
    header: bool | None = None,
    columns: Columns = None,
    text_column: str | int | None = None,
    label_column: str | int | None = None,
    encoding: str = "utf-8",
) -> LabelledTexts:
    """Read a table, fastText's `__label__` lines, or classes that each have a file or a directory.

    Labels from a single file are normalized to NFKC and lower case.

    Parameters
    ----------
    source : str, path, or sequence of these
        A file, the name of a standard set such as "mr", or the classes: their paths, their parent directory,
        or their common stem (`reviews` for `reviews.pos` and `reviews.neg`). A class's file has one text per
        line, and a class's directory has one text per file.
    header : bool, optional
        Whether the first full row is a header. By default it is detected, and an ambiguous row is an error.
    columns : sequence of str or int, optional
        The text and the label, by heading or by number from 1.
    text_column, label_column : str or int, optional
        One of these two columns alone.
    encoding : str, default "utf-8"
        The encoding of the file.

    Returns
    -------
    LabelledTexts

    Raises
    ------
    ValueError
        If a row is malformed, or the header or the columns are ambiguous.
    """
    selectors = list_selectors(columns, text_column, label_column)
    if isinstance(source, str | os.PathLike):
        path, encoding = resolve_path(source, "labelled", encoding)
        name, class_paths = Path(get_display_name(source)).name, _list_class_paths(Path(path))
    else:
        name, class_paths = "+".join(Path(path).name for path in source), list(map(Path, source))
    if class_paths or not name:
        if selectors or header:
            raise ValueError(f"{name} has a file or a directory for each class, not a table with columns")
        return LabelledTexts(name, *_read_classes(class_paths, encoding))
    content = read_text(path, encoding)
    if not selectors and FASTTEXT_LABEL.search(content.lstrip().partition("\n")[0]):
        texts, labels = _parse_fasttext_lines(content, name)
    else:
        lines = (line.split(maxsplit=1) for line in content.split("\n"))
        rows: list[tables.Row] = [row for row in enumerate(lines, 1) if row[1]]
        if "\t" in content or not all(cells[0].lstrip("+-").isdecimal() for _, cells in rows):
            # Not a class number, a space and the text.
            rows = tables.split_rows(content, path, 2, comments=False)
        table = tables.build_table(rows, path, LAYOUT, header, selectors)
        if columns is not None:
            text_column, label_column = (column + 1 for column in table.resolve_columns(columns, 2))
        text, label = _find_columns(table, text_column, label_column)
        texts, labels = table.get_cells(text), table.get_words(label)
        counts = Counter(map(normalize_label, labels))
        is_first_unique = counts[normalize_label(labels[0])] == 1 and len(labels) > len(counts)
        if header is None and not table.header and is_first_unique:
            problem = f"no other row has the label {labels[0]!r}; if this line is data, pass header=False"
            raise table.create_row_error(0, problem)
    return LabelledTexts(name, texts, list(map(normalize_label, labels)))


def _list_visible_children(directory: Path) -> list[Path]:
    return sorted(path for path in directory.iterdir() if not path.name.startswith("."))


def _list_class_paths(path: Path) -> list[Path]:
    if path.is_dir():
        children = _list_visible_children(path)
        return [child for child in children if child.is_dir()] or children  # Skips a README beside classes.
    if path.exists() or not path.parent.is_dir():
        return []
    return [sibling for sibling in _list_visible_children(path.parent) if sibling.stem == path.name]


def _read_classes(paths: list[Path], encoding: str) -> tuple[list[str], list[str]]:
    candidates = [path.stem for path in paths], [path.suffix[1:] for path in paths], list(map(str, paths))
    names = next((names for names in candidates if len(set(names)) == len(paths)), [])
    if len(names) < 2:
        raise ValueError(f"labelled texts need at least two classes, not {', '.join(map(str, paths))}")
    texts: list[str] = []
    labels: list[str] = []
    for name, path in zip(names, paths, strict=True):
        if path.is_dir():
            class_texts = [read_text(file, encoding) for file in _list_visible_children(path)]
        else:
            class_texts = read_text(path, encoding).split("\n")
        texts += filter(None, map(str.strip, class_texts))
        labels += [name] * (len(texts) - len(labels))
    return texts, labels


def _parse_fasttext_lines(content: str, name: str) -> tuple[list[str], list[str]]:
    texts, labels = [], []
    for number, line in enumerate(content.split("\n"), 1):
        line_labels = FASTTEXT_LABEL.findall(line)
        if len(line_labels) == 1:
            texts.append(FASTTEXT_LABEL.sub("", line).strip())
            labels += line_labels
        elif line.strip():
            raise ValueError(f"{name}, line {number}: expected one __label__, found {len(line_labels)}")
    return texts, labels


def _find_columns(table: Table, text_column: str | int | None, label_column: str | int | None) -> list[int]:
    """Returns the columns of the text and of the label. A label repeats, and a text has several words."""
    text = table.find_column(*TEXT) if text_column is None else table.resolve_column(text_column)
    label = table.find_column(*LABEL) if label_column is None else table.resolve_column(label_column)
    others = {column: table.get_cells(column) for column in table.columns if column not in (text, label)}
    repeating = [column for column, cells in others.items() if len(set(cells)) < len(cells)]
    if text is None:
        phrases = [i for i, cells in others.items() if 2 * sum(" " in cell for cell in cells) > len(cells)]
        candidates = [column for column in phrases or others if column not in repeating] or phrases
        if len(candidates := candidates or list(others)) != 1:
            raise table.create_column_error("the text", candidates)
        text = candidates[0]
    if label is None:
        candidates = [column for column in repeating if column != text] or list(others.keys() - {text})
        if len(candidates) != 1:
            raise table.create_column_error("the label", candidates)
        label = candidates[0]
    return table.resolve_columns([text + 1, label + 1], 2)
