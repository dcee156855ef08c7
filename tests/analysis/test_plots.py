import shutil
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from fastvec import KeyedVectors, analysis

matplotlib = pytest.importorskip("matplotlib")
pytest.importorskip("textalloc")

MARKUP_WORDS = ["$5$", "<b>", r"$\nope$", "_x"]


@pytest.fixture
def markup_vectors(vectors):
    return KeyedVectors.from_arrays(MARKUP_WORDS + vectors.index_to_key[4:], vectors.vectors)


def test_map_matches_pca_and_labels_do_not_overlap(vectors):
    figure = analysis.plot_map(vectors)
    (ax,) = figure.axes
    expected = PCA(2).fit_transform(normalize(vectors.vectors[:60]))
    assert np.allclose(pdist(ax.collections[0].get_offsets()), pdist(expected), atol=1e-4)
    assert {text.get_text() for text in ax.texts} == set(vectors.index_to_key[:60])
    figure.draw_without_rendering()
    assert not any(a.overlaps(b) for a, b in combinations([text.get_window_extent() for text in ax.texts], 2))


@pytest.mark.parametrize(
    ("draw", "expected"),
    [
        (
            lambda v: analysis.plot_map(v, {"$a$": MARKUP_WORDS[:2], "_b": MARKUP_WORDS[2:]}, method="tsne"),
            [*MARKUP_WORDS, "$a$", "_b"],
        ),
        (lambda v: analysis.plot_analogies(v, [MARKUP_WORDS[:2], MARKUP_WORDS[2:]]), MARKUP_WORDS),
        (lambda v: analysis.plot_path({"$a$": v, "<i>": v}, "$5$"), ["$5$ ($a$)", "$5$ through time (PCA)"]),
        (
            lambda v: analysis.plot_bias(v, analysis.bias_direction(v, [MARKUP_WORDS[:2]]), MARKUP_WORDS),
            [*MARKUP_WORDS, "$5$ →"],
        ),
        (
            lambda v: analysis.plot_loss({word: [3, 2] for word in [*MARKUP_WORDS, "a\nb"]}),
            [*MARKUP_WORDS, r"a\nb"],
        ),
    ],
)
def test_markup_in_words_is_rendered_literally(markup_vectors, tmp_path, draw, expected):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        analysis.save_figure(draw(markup_vectors), tmp_path / "picture.svg")
    texts = {node.text for node in ElementTree.parse(tmp_path / "picture.svg").findall(".//{*}text")}
    assert texts.issuperset(expected)


def test_bars_show_the_extreme_projections(vectors):
    direction = analysis.bias_direction(vectors, [("w0", "w1")])
    with pytest.warns(UserWarning, match="unknown"):
        (ax,) = analysis.plot_bias(vectors, direction, [*vectors.index_to_key, "unknown"], topn=2).axes
    cosines = np.sort(normalize(vectors.vectors) @ direction.vector)[[-1, -2, 1, 0]]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(cosines, abs=1e-6)


def test_loss_counts_epochs_from_one():
    (ax,) = analysis.plot_loss([3.0, 2.0]).axes
    assert ax.lines[0].get_xydata().tolist() == [[1, 3], [2, 2]]


def test_invalid_arguments_are_rejected(vectors, tmp_path):
    with pytest.raises(ValueError, match="no losses"):
        analysis.plot_loss(vectors)
    with pytest.raises(ValueError, match="the limit is 300"):
        analysis.plot_map(vectors, {"a": vectors.index_to_key, "b": ["w0"]})
    with pytest.raises(ValueError, match="must end in"):
        analysis.save_figure(None, tmp_path / "vectors.bin")


def test_labels_keep_joiners_and_escape_control_characters(vectors):
    words = KeyedVectors.from_arrays(["a\u200cb", "c\nd"], vectors.vectors[:2])
    assert {text.get_text() for text in analysis.plot_map(words).axes[0].texts} == {"a\u200cb", "c\\nd"}


@pytest.fixture(params=["map", "bias", "loss"])
def draw_word(request, vectors):
    def draw(word):
        renamed = KeyedVectors.from_arrays([word, "a", "b"], vectors.vectors[:3])
        if request.param == "bias":
            return analysis.plot_bias(renamed, analysis.bias_direction(renamed, [(word, "a")]), [word, "b"])
        return analysis.plot_map(renamed) if request.param == "map" else analysis.plot_loss({word: [2, 1]})

    return draw


@pytest.mark.filterwarnings("error::UserWarning")
def test_installed_font_supplies_missing_glyphs(draw_word, monkeypatch, tmp_path):
    font = shutil.copy(f"{matplotlib.get_data_path()}/fonts/ttf/STIXGeneral.ttf", tmp_path)
    (tmp_path / "corrupt.ttf").write_bytes(b"not a font")
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", lambda: [font, f"{tmp_path}/corrupt.ttf"])
    manager = matplotlib.font_manager.fontManager
    monkeypatch.setattr(manager, "ttflist", list(manager.ttflist))
    # The default font lacks this character, and matplotlib warns about a missing glyph.
    draw_word("\N{SCRIPT SMALL G}").draw_without_rendering()


def test_missing_font_is_reported_once(draw_word, monkeypatch, tmp_path):
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", list)
    with pytest.warns(UserWarning, match="no installed font.*fonts-noto-cjk") as caught:
        analysis.save_figure(draw_word("北京भारत"), tmp_path / "picture.png")
    assert len(caught) == 1
