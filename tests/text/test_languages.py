import gzip
import json
import pickle
import random
import re
import sys
import unicodedata

import pytest
from click.testing import CliRunner

import fastvec
from fastvec import Corpus, TfidfVectorizer, Word2Vec
from fastvec.cli.main import main
from fastvec.data.batches import read_batches
from fastvec.data.reading import ReadingOptions
from fastvec.integrations.pooling import TextPooler

SKLEARN_PATTERN = r"(?u)\b\w\w+\b"
SEGMENTED = {
    "chinese": "我们 在 北京 学习 自然 语言 处理",
    "japanese": "私 は 東京 の 大学 で コンピューター を 勉強",
    "thai": "ภาษา ไทย เป็น ภาษา ที่ สวยงาม",
}
CHINESE = SEGMENTED["chinese"].replace(" ", "")
ENGLISH = "the quick brown fox jumps over the lazy dog"


def split_text(text, tokenize):
    return Corpus.from_texts([text], tokenize)[0]


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


@pytest.fixture
def segmenter():
    pytest.importorskip("icu4py")


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("İki iki I\u0307ki i\u0307ki İKİ", "iki"),
        ("CAFÉ cafe\u0301 CAFE\u0301", "café"),
        ("J\u030cx ǰx", "ǰx"),
        ("ΟΔΟΣ.ΟΔΟΣ'ΟΔΟΣ\u200e οδος", "οδος"),
        ("Σ Σ.Σ. σ", "σ"),
        ("ΚΟΣ\xadΜΟΣ κοσμος", "κοσμος"),
        ("Zu\xadsam\u2060men \u200fzusammen\u200e zusammen\xad", "zusammen"),
        ("葛\U000e0100城 葛城\ufe0f", "葛城"),
        ("می\u200cرود \u200cمی\u200c\u200cرود\u200c", "می\u200cرود"),
        ("ශ්\u200dරී \u200dශ්\u200dරී", "ශ්\u200dරී"),
        ("\u095bरा ज\u093cरा", "ज\u093cरा"),
        ("ab\u200bab", "ab"),
    ],
)
def test_equivalent_spellings_are_one_word(text, word):
    assert set(split_text(text, "words")) == {word}


@pytest.mark.parametrize("tokenize", ["words", "terms", "words+cased", "words+turkish+fold"])
def test_tokens_are_independent_of_normalization_form_and_other_texts(tokenize):
    generator = random.Random(0)
    graphemes = [*"aIİıiÉΣΟя한が\u200c\u200d\xad. \r", "\u0958\u093f"]
    texts = ["".join(generator.choices(graphemes, k=8)) for _ in range(500)]
    expected = [split_text(text, tokenize) for text in texts]
    for form in ("NFC", "NFD"):
        assert list(Corpus.from_texts([unicodedata.normalize(form, x) for x in texts], tokenize)) == expected


@pytest.mark.parametrize(
    ("tokenize", "text", "expected"),
    [
        ("words-v1", "İki zu\xadsammen ΟΔΟΣ.Α e\u0301\u200c", "i\u0307ki zu sammen οδοσ α é\u200c"),
        ("words", "ISPARTA", "isparta"),
        ("words+turkish", "ISPARTA ılık İZMİR I\u0307KI\u0307 I\u0302", "ısparta ılık izmir iki î"),
        ("words+fold+turkish", "IŞIK Çağ", "ısık cag"),
        ("words+fold", "Crème Việt ΟΔΌΣ كَتَبَ كـتب سؤال שָׁלוֹם", "creme viet οδος كتب كتب سؤال שלום"),
        ("words+fold", "भारत हिन्दी ที่ がっこう 한국 мой її", "भारत हिन्दी ที่ がっこう 한국 мой її"),
        ("whitespace+fold", "Crème, a≠b", "Creme, a≠b"),
        ("words+cased", "İki, ΟΔΟΣ E\u0301!", "İki ΟΔΟΣ É"),
        ("terms", "a é e\u0301 है भारत", "है भारत"),
    ],
)
def test_rules_and_modifiers(tokenize, text, expected):
    assert split_text(text, tokenize) == expected.split()


@pytest.mark.parametrize(
    "name",
    [
        "word",
        "",
        None,
        "segment",
        "words+",
        "words+thai",
        "whitespace+turkish",
        "words+turkish+cased",
        ["words"],
    ],
)
def test_invalid_name_is_rejected(name):
    with pytest.raises(ValueError, match="tokenize"):
        Corpus.from_texts(["a"], name)


def test_modifiers_preserve_decoding_errors_and_line_ends(tmp_path):
    path = tmp_path / "text.txt"
    path.write_bytes("\ufeffÉa\r\n\nb\rc\n".encode() + b"d\xffe")
    with pytest.raises(UnicodeError, match=r"text\.txt, line 4"):
        Corpus(path, tokenize="words+fold")
    assert list(Corpus(path, tokenize="words+fold", errors="ignore")) == [["ea"], [], ["b"], ["c"], ["de"]]


@pytest.mark.parametrize("options", [{}, {"lowercase": False}, {"preprocessor": str.strip}])
def test_vectorizer_keeps_combining_marks(options):
    vectorizer = TfidfVectorizer(**options).fit(["भारत एक देश है", "a كَتَبَ"])
    assert set(vectorizer.vocabulary_) == {"भारत", "एक", "देश", "है", "كَتَبَ"}


def test_vectorizer_with_sklearn_pattern_has_sklearn_tokens():
    texts = ["भारत एक देश है İstanbul", *[CHINESE] * 50]
    vectorizer = pickle.loads(pickle.dumps(TfidfVectorizer(token_pattern=SKLEARN_PATTERN)))
    assert set(vectorizer.fit(texts).vocabulary_) == set(re.findall(SKLEARN_PATTERN, " ".join(texts).lower()))
    with pytest.raises(ValueError, match=r"needs segmenting.*Corpus\.from_texts"):
        TfidfVectorizer().fit(texts)


@pytest.mark.parametrize("language", SEGMENTED)
@pytest.mark.parametrize("rule", ["whitespace", "words"])
def test_unsegmented_text_is_rejected(language, rule, tmp_path):
    line = SEGMENTED[language].replace(" ", "")
    path = write_lines(tmp_path / "text.txt", [line] * 50)
    records = write_lines(tmp_path / "text.jsonl", [json.dumps({"text": line})] * 50)
    for read in (
        lambda: Corpus(path, tokenize=rule),
        lambda: Corpus(records, tokenize=rule),
        lambda: Corpus.from_texts([line] * 50, rule),
        next(read_batches([path], ReadingOptions(rule))),
    ):
        with pytest.raises(ValueError, match=rf"needs segmenting.*words\+segment.*{rule}\+unsegmented"):
            read()
    assert list(Corpus(path, tokenize=f"{rule}+unsegmented")) == [[line]] * 50


@pytest.mark.parametrize(
    "texts",
    [
        *([text] * 500 for text in SEGMENTED.values()),
        [CHINESE] * 3,
        ([ENGLISH] * 9 + [CHINESE * 3]) * 300,
        [CHINESE * 1000] * 2 + [ENGLISH] * 20,
        ["자연어처리를 공부하고있습니다 Donaudampfschifffahrt"] * 100,
    ],
)
def test_segmented_short_and_mixed_texts_are_accepted(texts):
    assert list(Corpus.from_texts(texts)) == [text.split() for text in texts]


def test_token_lists_functions_and_the_legacy_rule_are_not_checked():
    assert len(Corpus([[CHINESE]] * 50)) == 50
    assert all(len(Corpus.from_texts([CHINESE] * 50, rule)) == 50 for rule in (str.split, "words-v1"))


@pytest.mark.parametrize("text", SEGMENTED.values())
def test_segment_finds_words(segmenter, text):
    assert split_text(text.replace(" ", "") + "。", "words+segment") == text.split()


def test_segment_leaves_other_scripts_to_the_rule(segmenter):
    text = "New_York e-mail我们在北京,3.5\ud800"
    assert split_text(text, "whitespace+segment") == [
        "New_York",
        "e-mail",
        "我们",
        "在",
        "北京",
        ",3.5\ud800",
    ]


def test_segment_gives_the_same_corpus_for_every_source(segmenter, tmp_path):
    sentences = [text.split() for text in [*SEGMENTED.values(), ""]] * 2000
    texts = list(map("".join, sentences))
    path, records = write_lines(tmp_path / "text.txt", texts), tmp_path / "text.jsonl.gz"
    records.write_bytes(gzip.compress("\n".join(json.dumps({"text": text}) for text in texts).encode()))
    assert list(Corpus.from_texts(texts, "words+segment")) == sentences
    for source in (path, records):
        assert list(Corpus(source, tokenize="words+segment", workers=2)) == sentences
    assert Corpus(path, tokenize="words+segment", documents="files").token_count == sum(map(len, sentences))


def test_missing_segmenter_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "icu4py.breakers", None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install .*\[segment\]"):
        split_text(CHINESE, "words+segment")


def test_saved_model_segments_the_texts_that_it_pools(segmenter, tmp_path):
    path = write_lines(tmp_path / "text.txt", [CHINESE] * 50)
    Word2Vec(corpus_file=path, tokenize="words+segment", vector_size=8, epochs=1).save(tmp_path / "m.fastvec")
    pooler = TextPooler(fastvec.load(tmp_path / "m.fastvec").wv)
    expected = pooler.pool([["我们", "在", "北京"]]).vectors
    assert expected.any() and (pooler.pool(["我们在北京。"]).vectors == expected).all()


def test_command_line_reports_and_accepts_the_modifier(segmenter, tmp_path):
    path, output = write_lines(tmp_path / "text.txt", [CHINESE] * 50), tmp_path / "m.fastvec"
    arguments = ["train", str(path), "-o", str(output)]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code and re.search(r"needs segmenting.*--tokenize.*words\+segment", result.output)
    assert CliRunner().invoke(main, [*arguments, "--tokenize", "words+segment"]).exit_code == 0
    assert set(fastvec.load(output).wv.index_to_key) == set(SEGMENTED["chinese"].split())
