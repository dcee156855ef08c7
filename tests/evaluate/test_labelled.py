from collections import Counter

import numpy as np
import pytest
from scipy import sparse

from fastvec.evaluate import LabelledTexts, compare, cross_validate, read_labelled

TEXTS = ["dull, slow film", "a bad one", "# 1 for me", "good; very good", "fine work", "nice to see"]
LABELS = ["neg", "neg", "pos", "pos", "pos", "pos"]


def format_rows(pattern):
    pairs = enumerate(zip(TEXTS, LABELS, strict=True))
    return "".join(pattern.format(text=text, label=label, n=n) + "\n" for n, (text, label) in pairs)


@pytest.mark.parametrize(
    "text",
    [
        format_rows("{label}\t{text}"),
        format_rows('"{text}",{label}'),
        format_rows('{n},"{text}",{label}').replace("pos", "Pos", 1),
        format_rows("__label__{label} {text}"),
        "Reviews\n\nid;Text;Label\n" + format_rows('{n};"{text}";{label}'),
    ],
)
def test_one_file_layouts(write_file, text):
    data = read_labelled(write_file(text))
    assert (data.texts, data.labels) == (TEXTS, LABELS)


def test_first_row_with_a_unique_label_is_ambiguous(write_file):
    path = write_file("verdict\twhat they said\n" + format_rows("{label}\t{text}"))
    with pytest.raises(ValueError, match="header=False.*header=True"):
        read_labelled(path)
    data = read_labelled(path, header=True)
    assert (data.texts, data.labels) == (TEXTS, LABELS)


def test_a_class_number_before_the_text(write_file):
    data = read_labelled(write_file("0 dull, slow film\n1 fine, fine work\n0 no\n"))
    assert (data.texts, data.labels) == (["dull, slow film", "fine, fine work", "no"], ["0", "1", "0"])


def test_a_file_or_a_directory_for_each_class(write_file, tmp_path):
    files = [
        write_file("\n".join(TEXTS[:2]), "a/film.neg"),
        write_file("\r\n\r\n".join(TEXTS[2:]), "a/film.pos"),
    ]
    for number, (text, label) in enumerate(zip(TEXTS, LABELS, strict=True)):
        write_file(text, f"b/{label}/{number}.txt")
    for source in (files, tmp_path / "a", tmp_path / "a/film", tmp_path / "b"):
        data = read_labelled(source)
        assert (data.texts, data.labels) == (TEXTS, LABELS)


def test_ambiguous_label_column_must_be_selected(write_file):
    path = write_file(format_rows("{label}\t{text}\tweb"))
    with pytest.raises(ValueError, match="cannot identify the label"):
        read_labelled(path)
    assert read_labelled(path, label_column=1).labels == LABELS


def test_a_text_has_one_fasttext_label(write_file):
    with pytest.raises(ValueError, match="line 2: expected one"):
        read_labelled(write_file("__label__a one\n__label__a __label__b two\n"))


def test_standard_sets(shared_data, monkeypatch):
    monkeypatch.setenv("FASTVEC_DATA", str(shared_data))
    assert Counter(read_labelled("mr").labels) == {"neg": 5331, "pos": 5331}
    assert Counter(read_labelled("subj").labels) == {"objective": 5000, "subjective": 5000}


@pytest.mark.parametrize("is_sparse", [False, True])
def test_equals_a_scikit_learn_pipeline(is_sparse):
    pytest.importorskip("sklearn")
    from sklearn import linear_model, model_selection, pipeline, preprocessing

    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=150)
    features = (rng.normal(size=(150, 4)) + labels[:, None]) * [1, 10, 0.01, 0]
    steps = [] if is_sparse else [preprocessing.StandardScaler()]
    features = sparse.csr_array(features) if is_sparse else features
    model = pipeline.make_pipeline(*steps, linear_model.LogisticRegression(max_iter=1000))
    folds = model_selection.StratifiedKFold(3, shuffle=True, random_state=1)
    expected = model_selection.cross_val_predict(model, features, labels, cv=folds)
    result = cross_validate(features, labels, folds=3)
    np.testing.assert_array_equal(result.predictions, expected)
    assert result.interval[0] < result.accuracy == np.mean(expected == labels) < result.interval[1]


def test_a_rare_label_is_named():
    pytest.importorskip("sklearn")
    with pytest.raises(ValueError, match="'typo' has 1 text"):
        cross_validate(np.eye(5), ["a", "a", "b", "b", "typo"], folds=2)


def test_models_classify_the_common_texts(cosine_vectors):
    pytest.importorskip("sklearn")
    data = LabelledTexts("d", ["good film", "bad film"] * 6 + ["awful"], ["pos", "neg"] * 6 + ["neg"])
    models = {
        "separable": cosine_vectors(good=0.9, bad=-0.9, awful=-1),
        "identical": cosine_vectors(good=0.5, bad=0.5),
    }
    result = [(s.measure, s.value, s.used, s.known) for s in compare(models, data, folds=3)]
    assert result[:2] == [("accuracy", 1, 12, 13), ("accuracy", 0.5, 12, 12)]
    assert result[2] == ("tokens known", 13 / 25, 12, 13)


@pytest.mark.parametrize("pattern", ["{}\tsome longer text\n", "__label__{} some longer text\n"])
def test_spellings_of_a_label_are_one_class(tmp_path, pattern):
    labels = ["Cafe\u0301", "café", "ｃａｆé", "bar", "bar"]
    (tmp_path / "texts.txt").write_text("".join(map(pattern.format, labels)), encoding="utf-8")
    assert read_labelled(tmp_path / "texts.txt").labels == ["café"] * 3 + ["bar"] * 2
