"""Plots of vectors. Each function draws on `ax`, or on a new figure, and returns the figure."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from fastvec._utils.imports import import_extra
from fastvec._utils.validation import validate_choice, validate_int
from fastvec.analysis import canvas
from fastvec.analysis.canvas import BLUE, COLOURS, GREY, ORANGE, PLAIN_TEXT, format_label
from fastvec.analysis.change import Periods, align_periods
from fastvec.analysis.direction import Direction, project
from fastvec.analysis.matrices import compute_unit_vectors
from fastvec.analysis.words import Word, find_neighbours, find_pairs, find_words, format_sample, resolve_key
from fastvec.models.keyedvectors import KeyedVectors

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

DEFAULT_WORD_COUNT = 60
MARKERS = "os^Dv"


def _reduce_dimensions(matrix: np.ndarray, method: str = "pca", seed: int = 1) -> np.ndarray:
    """Returns two coordinates for each row."""
    if validate_choice("method", method, ("pca", "tsne")) == "tsne":
        if len(matrix) < 4:
            raise ValueError(f"t-SNE needs at least 4 words, not {len(matrix)}")
        seed = validate_int("seed", seed, 0, 2**32 - 1)
        perplexity = min(30, (len(matrix) - 1) / 3)
        tsne = import_extra("sklearn.manifold", "plot").TSNE
        with threadpool_limits(1):  # With so few points, synchronization costs more than the work.
            return tsne(perplexity=perplexity, init="random", random_state=seed).fit_transform(matrix)
    left, singular_values, _ = np.linalg.svd(matrix - matrix.mean(axis=0), full_matrices=False)
    points = (left * singular_values)[:, :2]
    # Autoscaling would magnify the rounding error on an axis that the points do not span.
    return np.pad(points.round(6), ((0, 0), (0, 2 - points.shape[1])))


def _warn_missing(missing: Sequence[object]) -> None:
    if missing:
        warnings.warn(f"skipped, not in the vocabulary: {format_sample(missing)}", stacklevel=3)


def plot_map(
    vectors: KeyedVectors,
    words: Iterable[Word] | Mapping[str, Iterable[Word]] | None = None,
    *,
    method: str = "pca",
    seed: int = 1,
    ax: "Axes | None" = None,
) -> "Figure":
    """Draw a labelled two-dimensional map of unit vectors.

    Parameters
    ----------
    vectors : KeyedVectors
        Dense or sparse vectors.
    words : iterable of words, or mapping of str to iterable of words, optional
        By default, the first 60 keys. A mapping gives named groups, each with its own colour.
        Out-of-vocabulary words are skipped with a warning.
    method : {"pca", "tsne"}, default "pca"
        The dimensionality reduction.
    seed : int, default 1
        The seed of t-SNE.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    ValueError
        If fewer than 2 words (4 for t-SNE) or more than 300 are in the vocabulary.
    """
    if words is None:
        words = vectors.index_to_key[:DEFAULT_WORD_COUNT]
    groups = words if isinstance(words, Mapping) else {"words": words}
    lookups = [find_words(vectors, members, name) for name, members in groups.items()]
    labels = [format_label(key) for lookup in lookups for key in lookup.keys]
    if len(labels) < 2:
        raise ValueError(f"a map needs at least 2 in-vocabulary words, not {len(labels)}")
    _warn_missing([word for lookup in lookups for word in lookup.missing])
    ax = canvas.prepare_map_axes(ax, len(labels), "t-SNE map" if method == "tsne" else "PCA map")
    rows = np.concatenate([lookup.rows for lookup in lookups])
    points = _reduce_dimensions(compute_unit_vectors(vectors, rows), method, seed)

    handles = []
    colours: list[str] = []
    for index, lookup in enumerate(lookups):
        colour, marker = COLOURS[index % len(COLOURS)], MARKERS[index // len(COLOURS) % len(MARKERS)]
        group_points = points[len(colours) : len(colours) + len(lookup.keys)]
        handles.append(ax.scatter(*group_points.T, s=18, color=colour, marker=marker))
        colours += [colour if len(lookups) > 1 else "black"] * len(group_points)
    if len(lookups) > 1:
        canvas.add_legend(ax, handles, list(groups))
    canvas.add_labels(ax, points, labels, colours)
    return ax.figure


def plot_analogies(
    vectors: KeyedVectors, pairs: Iterable[Sequence[Word]], *, ax: "Axes | None" = None
) -> "Figure":
    """Draw an arrow for each pair on a PCA map. Parallel arrows indicate a shared relation.

    Parameters
    ----------
    vectors : KeyedVectors
        Dense or sparse vectors.
    pairs : iterable of pairs of words
        The start and the end of each arrow. Out-of-vocabulary pairs are skipped with a warning.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    ValueError
        If no pair is in the vocabulary, or the pairs have more than 300 distinct words.
    """
    pair_rows, missing = find_pairs(vectors, pairs)
    _warn_missing(missing)
    rows, endpoints = np.unique(pair_rows.ravel(), return_inverse=True)
    endpoints = endpoints.reshape(-1, 2)
    ax = canvas.prepare_map_axes(ax, len(rows), "Analogies (PCA)")
    points = _reduce_dimensions(compute_unit_vectors(vectors, rows))
    colours = [BLUE if index in endpoints[:, 0] else ORANGE for index in range(len(points))]
    ax.scatter(*points.T, s=18, color=colours)
    canvas.add_arrows(ax, points[endpoints])
    labels = [format_label(vectors.index_to_key[row]) for row in rows]
    canvas.add_labels(ax, points, labels, colours, lines=list(points[endpoints]))
    return ax.figure


def plot_path(periods: Periods, word: Word, *, neighbours: int = 6, ax: "Axes | None" = None) -> "Figure":
    """Draw a word's position in each aligned period, among its neighbours in that period.

    Parameters
    ----------
    periods : mapping or sequence of KeyedVectors
        Dense vectors, earliest first.
    word : str or int
        The word to trace.
    neighbours : int, default 6
        The number of nearest neighbours to draw for each period.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    KeyError
        If fewer than two periods contain `word`.
    """
    neighbours = validate_int("neighbours", neighbours, 0)
    aligned = align_periods(periods)
    word = resolve_key(aligned.values(), word)
    spaces = {name: space for name, space in aligned.items() if word in space.key_to_index}
    if len(spaces) < 2:
        raise KeyError(f"fewer than two periods contain {word!r}")
    _warn_missing([f"{word} ({name})" for name in aligned if name not in spaces])

    labels = [f"{format_label(word)} ({format_label(name)})" for name in spaces]
    positions = [space[word] for space in spaces.values()]
    colours = [COLOURS[index % len(COLOURS)] for index in range(len(spaces))]
    # A neighbour in several periods is drawn once, at its position in the last of them.
    nearest = {
        key: (space[key], colour)
        for space, colour in zip(spaces.values(), colours, strict=True)
        for key in find_neighbours(space, [word], neighbours)[0]
    }
    labels += map(format_label, nearest)
    colours += [colour for _, colour in nearest.values()]
    ax = canvas.prepare_map_axes(ax, len(labels), f"{format_label(word)} through time (PCA)")
    points = _reduce_dimensions(np.array(positions + [vector for vector, _ in nearest.values()], np.float64))
    ax.scatter(*points.T, s=[70] * len(positions) + [14] * len(nearest), color=colours)
    path = points[: len(positions)]
    canvas.add_arrows(ax, np.stack([path[:-1], path[1:]], axis=1))
    canvas.add_labels(ax, points, labels, colours, lines=[path], bold_count=len(positions))
    return ax.figure


def plot_bias(
    vectors: KeyedVectors,
    direction: Direction,
    words: Iterable[Word],
    *,
    topn: int = 20,
    ax: "Axes | None" = None,
) -> "Figure":
    """Draw a bar for each word's cosine with a direction.

    Parameters
    ----------
    vectors : KeyedVectors
        Dense or sparse vectors.
    direction : Direction
        The result of `bias_direction`.
    words : iterable of str or int
        The words to project. Out-of-vocabulary words are skipped with a warning.
    topn : int, default 20
        At most this many of the highest and of the lowest cosines are drawn.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    ValueError
        If no word is in the vocabulary.
    """
    topn = validate_int("topn", topn, 1, canvas.MAX_LABELS // 2)
    lookup = find_words(vectors, words, "words")
    _warn_missing(lookup.missing)
    ranked, caption = list(project(vectors, direction, lookup.keys).items()), "cosine with the direction"
    if len(ranked) > 2 * topn:
        caption += f" ({topn} from each end of {len(ranked):,} words)"
        del ranked[topn:-topn]
    keys, cosines = zip(*ranked, strict=True)
    ax = ax or canvas.create_axes(7, 1.2 + 0.22 * max(len(keys), 6))
    ax.barh(range(len(keys)), cosines, height=0.6, color=[ORANGE if value > 0 else BLUE for value in cosines])
    ax.set_yticks(range(len(keys)), list(map(format_label, keys)), **PLAIN_TEXT)
    limit = 1.1 * max(map(abs, cosines)) or 1
    ax.set(xlim=(-limit, limit), ylim=(len(keys) - 0.4, -0.6), axisbelow=True, xlabel=caption)
    ax.grid(axis="y", color="#eeeeee")
    ax.axvline(0, color=GREY, linewidth=0.8)
    positive, negative = (", ".join(str(pair[side]) for pair in direction.pairs[:2]) for side in (0, 1))
    ax.set_title(f"← {format_label(negative)}", loc="left", color=BLUE, **PLAIN_TEXT)
    ax.set_title(f"{format_label(positive)} →", loc="right", color=ORANGE, **PLAIN_TEXT)
    canvas.apply_fonts(ax)
    return ax.figure


def plot_loss(models: object, *, ax: "Axes | None" = None) -> "Figure":
    """Draw the training loss of each epoch.

    Parameters
    ----------
    models : model, sequence of float, or mapping of str to either
        A model with `epoch_losses`, or the losses. A mapping gives a named curve for each item.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    ValueError
        If a model has no recorded losses.
    """
    curves = {}
    for name, model in (models if isinstance(models, Mapping) else {"the model": models}).items():
        is_sequence = isinstance(model, Sequence | np.ndarray)
        curves[name] = np.asarray(model if is_sequence else getattr(model, "epoch_losses", ()), np.float64)
        if not len(curves[name]):
            raise ValueError(f"{name} has no losses; train with compute_loss=True (--compute-loss)")
    ax = ax or canvas.create_axes(7, 4.5)
    handles = [ax.plot(range(1, len(y) + 1), y, marker="o", markersize=4)[0] for y in curves.values()]
    ax.set(xlabel="epoch", ylabel="loss", title="Training loss")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.grid(color="#eeeeee")
    if isinstance(models, Mapping):
        canvas.add_legend(ax, handles, list(curves))
        canvas.apply_fonts(ax)
    return ax.figure
