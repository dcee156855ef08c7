"""Figure creation, non-overlapping labels and saving, for all plots."""

import io
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import numpy as np

from fastvec._utils.escaping import escape_control_characters
from fastvec._utils.imports import import_extra
from fastvec.io.atomic import atomic_write
from fastvec.io.paths import PathLike, get_display_name, get_extension

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Without these options, matplotlib parses `$5$` as a formula.
PLAIN_TEXT = {"parse_math": False, "usetex": False}
MAX_LABELS = 300
MAX_LABEL_LENGTH = 40
IMAGE_EXTENSIONS = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".webp", ".eps")
# Okabe and Ito's colour-blind-safe palette.
BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#555555"
COLOURS = (BLUE, ORANGE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")


def format_label(word: object) -> str:
    """Returns one printable line of at most MAX_LABEL_LENGTH characters."""
    text = escape_control_characters(str(word)[: MAX_LABEL_LENGTH + 1])
    return text if len(text) <= MAX_LABEL_LENGTH else text[: MAX_LABEL_LENGTH - 1] + "…"


def create_axes(width: float, height: float) -> "Axes":
    """The figure is not registered with pyplot, so it needs no display and no closing."""
    figure = import_extra("matplotlib.figure", "plot").Figure((width, height), layout="constrained")
    return figure.add_subplot()


def prepare_map_axes(ax: "Axes | None", label_count: int, title: str) -> "Axes":
    """Returns axes sized for `label_count` labels. They have no ticks: the coordinates are arbitrary."""
    if label_count > MAX_LABELS:
        raise ValueError(f"{label_count:,} labels would not be readable; the limit is {MAX_LABELS}")
    width = max(8.0, 1.15 * label_count**0.5)
    ax = ax or create_axes(width, 0.75 * width)
    ax.set(xticks=[], yticks=[])
    ax.margins(1 / width)
    ax.set_title(title, **PLAIN_TEXT)
    return ax


def add_legend(ax: "Axes", handles: Sequence["Artist"], names: Sequence[str]) -> None:
    legend = ax.legend(handles, ["-"] * len(names), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    # The text is set afterwards because `legend` drops names that start with an underscore.
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=format_label(name), **PLAIN_TEXT)


def add_arrows(ax: "Axes", segments: np.ndarray) -> None:
    """`segments` has shape (arrow_count, 2, 2): a start point and an end point for each arrow."""
    style = {"arrowstyle": "-|>", "color": GREY, "shrinkA": 4, "shrinkB": 4, "linewidth": 1.3}
    for start, end in segments:
        ax.annotate("", end, start, arrowprops=style)


def _find_missing_glyphs(font_path: str, characters: set[str]) -> set[str]:
    font = import_extra("matplotlib.font_manager", "plot").get_font(font_path)
    return {character for character in characters if not font.get_char_index(ord(character))}


def _select_font_families(text: str) -> list[str]:
    """The configured families, then installed ones for the characters of `text` that those lack."""
    fonts = import_extra("matplotlib.font_manager", "plot")
    families = list(fonts.FontProperties().get_family())
    missing = {character for character in text if unicodedata.category(character)[0] not in "CZ"}
    for family in families:
        missing = _find_missing_glyphs(fonts.findfont(fonts.FontProperties(family=[family])), missing)
    if not missing:
        return families
    # matplotlib's font cache omits the fonts that were installed after its first import.
    paths = set(fonts.findSystemFonts())
    for path in paths - {entry.fname for entry in fonts.fontManager.ttflist}:
        with suppress(OSError, RuntimeError):  # An unreadable or a bitmap font.
            fonts.fontManager.addfont(path)
    entries = [entry for entry in fonts.fontManager.ttflist if entry.fname in paths]
    gaps = {entry.name: _find_missing_glyphs(entry.fname, missing) for entry in entries}
    # The widest coverage first, so that a word is not drawn in several fonts.
    for family in sorted(gaps, key=lambda name: (len(gaps[name]), "Sans" not in name, name)):
        if missing - gaps[family]:
            families.append(family)
            missing &= gaps[family]
    if missing:
        warnings.warn(
            f"no installed font has {min(missing)!r} ({unicodedata.name(min(missing), 'unnamed')}); install "
            "Noto Sans for that script (Debian: fonts-noto-cjk for Chinese, Japanese and Korean, "
            "fonts-noto-core for others)",
            stacklevel=2,
        )
    return families


def apply_fonts(ax: "Axes", labels: Sequence[str] = ()) -> list[str]:
    """Sets and returns font families that cover the texts of `ax`, and `labels`."""
    texts = ax.findobj(import_extra("matplotlib.text", "plot").Text)
    families = _select_font_families("".join([*labels, *(text.get_text() for text in texts)]))
    for text in texts:
        text.set_fontfamily(families)
    return families


@contextmanager
def _ignore_glyph_warnings() -> Iterator[None]:
    """matplotlib warns for each missing glyph, after `apply_fonts` has reported them once."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


def add_labels(
    ax: "Axes",
    points: np.ndarray,
    labels: Sequence[str],
    colours: Sequence[str],
    *,
    lines: Sequence[np.ndarray] = (),
    bold_count: int = 0,
) -> None:
    """Positions each label near its point, clear of points, `lines` and other labels. Must be called last."""
    width = ax.figure.get_figwidth()  # The distances are fractions of it.
    families = apply_fonts(ax, labels)
    with _ignore_glyph_warnings():
        import_extra("textalloc", "plot").allocate(
            ax,
            *points.T,
            list(labels),
            x_scatter=points[:, 0],
            y_scatter=points[:, 1],
            x_lines=[line[:, 0] for line in lines] or None,
            y_lines=[line[:, 1] for line in lines] or None,
            textcolor=list(colours),
            fontweight=["bold" if index < bold_count else "normal" for index in range(len(labels))],
            linecolor="#aaaaaa",
            linewidth=0.6,
            margin=0.03 / width,
            min_distance=0.05 / width,
            max_distance=0.25,
            nbr_candidates=600,
            va="bottom",
            fontfamily=families,
            **PLAIN_TEXT,
        )


def get_image_format(path: PathLike) -> str:
    if get_extension(path) not in IMAGE_EXTENSIONS:
        raise ValueError(f"{get_display_name(path)}: an image path must end in {', '.join(IMAGE_EXTENSIONS)}")
    return get_extension(path)[1:]


def save_figure(figure: "Figure", path: PathLike) -> None:
    """Write a figure atomically.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
        The result of a plot function.
    path : str or path-like
        The output. Its extension selects the format: .png, .svg, .pdf, .jpg, .jpeg, .webp or .eps.

    Raises
    ------
    ValueError
        If the extension is not one of these.
    """
    image_format, buffer = get_image_format(path), io.BytesIO()
    with _ignore_glyph_warnings():
        figure.savefig(buffer, format=image_format, dpi=150)
    with atomic_write(path) as file:
        file.write(buffer.getvalue())
