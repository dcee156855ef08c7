import gzip
from collections import Counter

import pytest

from fastvec import Corpus
from fastvec.data.reading import ReadingOptions
from fastvec.distributed.sharding import assign_shards, find_sources, merge_vocabularies

LINES = [f"é{index % 50} line{index} end" for index in range(6000)]
TEXT = "\n".join(LINES)


def read_shards(path, count=3, **options):
    return [shard.read(1) for shard in assign_shards(find_sources([path]), count, ReadingOptions(**options))]


def count_sentences(corpora):
    return Counter(" ".join(sentence) for corpus in corpora for sentence in corpus if sentence)


@pytest.mark.parametrize(
    ("name", "data", "encoding"),
    [
        ("plain.txt", TEXT.encode(), "utf-8"),
        ("windows.txt", TEXT.replace("\n", "\r\n").encode("utf-8-sig"), "utf-8"),
        ("mac.txt", TEXT.replace("\n", "\r").encode(), "utf-8"),
        ("utf16.txt", TEXT.encode("utf-16"), "utf-16"),
        ("gzip.txt.gz", gzip.compress(TEXT.encode()), "utf-8"),
    ],
    ids=["plain", "windows", "mac", "utf16", "gzip"],
)
def test_one_file_is_sharded_evenly(tmp_path, name, data, encoding):
    (tmp_path / name).write_bytes(data)
    corpora = read_shards(tmp_path / name, encoding=encoding)
    assert count_sentences(corpora) == Counter(LINES)
    assert min(map(len, corpora)) > 1700


def test_small_files_are_assigned_whole(tmp_path):
    for index in range(100):
        (tmp_path / f"{index}.txt").write_text("\n".join(LINES[index::100]), "utf-8")
    shards = assign_shards(find_sources([tmp_path]), 3, ReadingOptions())
    assert sorted(len(shard.whole_files) for shard in shards) == [33, 33, 34]
    assert count_sentences(shard.read(1) for shard in shards) == Counter(LINES)


@pytest.mark.parametrize("saved", [False, True])
def test_sharding_one_long_line_preserves_counts(tmp_path, saved):
    path = tmp_path / "line.txt"
    path.write_text(" ".join(LINES), "utf-8")
    if saved:
        Corpus(path).save(path := tmp_path / "line.fastvec")
    corpora = read_shards(path)
    vocabulary, new_ids = merge_vocabularies([corpus.vocabulary for corpus in corpora])
    assert dict(zip(vocabulary.keys(), vocabulary.counts, strict=True)) == Counter(TEXT.split())
    for corpus, ids in zip(corpora, new_ids, strict=True):
        assert corpus.token_count > 5000
        assert vocabulary.keys_of(ids) == corpus.vocabulary.keys()


def test_decode_error_reports_line_in_whole_file(tmp_path):
    (tmp_path / "bad.txt").write_bytes(TEXT.encode() + b"\n\xff\n")
    with pytest.raises(UnicodeError, match="line 6001"):
        read_shards(tmp_path / "bad.txt")


def test_standard_input_is_rejected():
    with pytest.raises(ValueError, match="cannot share standard input"):
        find_sources(["-"])


def test_shards_reject_or_segment_chinese(tmp_path):
    (path := tmp_path / "chinese.txt").write_text("我们在北京学习\n" * 6000, encoding="utf-8")
    with pytest.raises(ValueError, match="needs segmenting"):
        read_shards(path)
    pytest.importorskip("icu4py")
    assert count_sentences(read_shards(path, tokenize="words+segment")) == {"我们 在 北京 学习": 6000}
