"""Best-worst scaling: ratings from annotations that select the best and the worst of a few items."""

from collections import Counter
from collections.abc import Iterable, Sequence

from fastvec.analysis.words import Word, create_accent_normalizer
from fastvec.io.paths import PathLike
from fastvec.io.tables import Columns, Layout, read_table

BEST, WORST = "best(item)?|most", "worst(item)?|least"
ITEM = r"(item|word|term|option|choice)(\d+|[a-z])"
LAYOUT = Layout(4, [f"{BEST} {WORST}"])


def read_best_worst(
    path: PathLike, *, header: bool | None = None, columns: Columns = None, encoding: str = "utf-8"
) -> list[tuple[list[str], str, str]]:
    """Read one annotation from each row. Without a header, the last two columns are the best and the worst.

    Parameters
    ----------
    path : str or path
        The file.
    header : bool, optional
        Whether the first full row is a header. By default it is detected, and an ambiguous row is an error.
    columns : sequence of str or int, optional
        The items, then the best and the worst, by heading or by number from 1.
    encoding : str, default "utf-8"
        The encoding of the file.

    Returns
    -------
    list of tuple
        (items, best, worst), as `best_worst_scores` takes them.

    Raises
    ------
    ValueError
        If the best or the worst is not among the items, or the header or the columns are ambiguous.
    """
    table = read_table(path, LAYOUT, header, columns, encoding)
    selected = table.columns if columns is None else table.resolve_columns(columns)
    if columns is None and table.header:
        choices = table.match_columns(BEST) + table.match_columns(WORST)
        items = table.match_columns(ITEM) or [column for column in selected if column not in choices]
        selected = items + choices if len(choices) == 2 else []
    if len(selected) < 4 or (columns is None and 0 < len(set(selected) & {*table.numeric_columns}) < 3):
        raise table.create_column_error("the items, the best and the worst", table.columns)
    normalize = create_accent_normalizer()
    item_lists = ([*map(normalize, cells)] for cells in table.select_cells(selected[:-2]))
    best_items, worst_items = (map(normalize, table.get_words(column)) for column in selected[-2:])
    annotations = list(zip(item_lists, best_items, worst_items, strict=True))
    for index, annotation in enumerate(annotations):
        if problem := _find_problem(*annotation):
            raise table.create_row_error(index, problem)
    return annotations


def best_worst_scores(annotations: Iterable[tuple[Sequence[Word], Word, Word]]) -> dict[Word, float]:
    """Score each item as (times best − times worst) / times shown.

    Parameters
    ----------
    annotations : iterable of tuple
        (items, best, worst) for each annotation.

    Returns
    -------
    dict
        The score of each item, from −1 to 1, in descending order.

    Raises
    ------
    ValueError
        If the best or the worst is not among the items, or they are equal.
    """
    shown_counts: Counter[Word] = Counter()
    net_counts: Counter[Word] = Counter()
    for number, (items, best, worst) in enumerate(annotations, 1):
        if problem := _find_problem(items, best, worst):
            raise ValueError(f"annotation {number}: {problem}")
        shown_counts.update(set(items))
        net_counts[best] += 1
        net_counts[worst] -= 1
    scores = {word: net_counts[word] / count for word, count in shown_counts.items()}
    return dict(sorted(scores.items(), key=lambda item: (-item[1], str(item[0]))))


def _find_problem(items: Sequence[Word], best: Word, worst: Word) -> str | None:
    if isinstance(items, str):
        return "its items are one string; pass a list of words"
    for role, choice in (("best", best), ("worst", worst)):
        if choice not in items:
            return f"the {role} item, {choice!r}, is not among {', '.join(map(repr, items))}"
    return f"{best!r} is both best and worst" if best == worst else None
