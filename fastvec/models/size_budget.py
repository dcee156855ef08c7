"""Chooses the compression of a `KeyedVectors` for a maximum file size, and measures its effect."""

import copy
import io
import re
from typing import NamedTuple

import numpy as np

from fastvec._utils.validation import ParameterError, validate_int
from fastvec.models.keyedvectors import KeyedVectors
from fastvec.models.loading import HasVectors
from fastvec.vectors.protocols import Matrix, is_sparse
from fastvec.vectors.quantized_matrix import CENTROID_COUNT, Method

SIZE_PATTERN = re.compile(r"(\d+\.?\d*|\.\d+) ?(?:([KMGT])(I?))?B?")
SCALAR_BYTES: dict[Method, int] = {"float16": 2, "int8": 1}
NGRAM_BYTES = 8  # The bucket and the scale of a row.
HEADER_BYTES = 1024  # The entries of the quantized arrays in a file's header.
MIN_NGRAM_FRACTION = 1 / 3  # Of the budget, unless all n-grams need less.
MAX_CODEBOOK_FRACTION = 1 / 4  # Where pq's codebooks would take more of the budget, PCA replaces it.
SPARSE_VECTOR_SIZE = 300
OVERLAP_QUERIES = 500


class _Plan(NamedTuple):
    key_count: int
    vector_size: int
    code_size: int | None  # None for int8, here and below.
    ngram_count: int | None
    ngram_code_size: int | None


class _ByteCounter(io.BytesIO):
    byte_count = 0

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self.byte_count += len(data)
        return len(data)


def measure_file_size(vectors: KeyedVectors) -> int:
    vectors.save(counter := _ByteCounter())
    return counter.byte_count


def parse_size(size: int | str) -> int:
    if not isinstance(size, str):
        return validate_int("max_size", size)
    if not (match := SIZE_PATTERN.fullmatch(size.strip().upper())):
        raise ParameterError(f"max_size must be a size such as 15MB or 1.5GiB, not {size!r}", "max_size")
    return round(float(match[1]) * (1024 if match[3] else 1000) ** " KMGT".index(match[2] or " "))


def get_ngram_rows(vectors: KeyedVectors) -> Matrix | None:
    """Returns the stored n-gram rows, or None for vectors without subwords."""
    ngrams = getattr(vectors._table.storage, "ngrams", None)
    return ngrams.values if ngrams and ngrams.bucket_count else None


def _plan_compression(vectors: KeyedVectors, budget: float, row_bytes: float) -> _Plan:
    """`budget` is for the rows and codebooks. `row_bytes` is the size of a row without its codes."""
    size, key_count, ngrams = vectors.vector_size, len(vectors), get_ngram_rows(vectors)
    ngram_count = 0 if ngrams is None else len(ngrams)
    # Unseen words need few n-grams, so it costs less to remove words from subword vectors.
    min_code_size = max(1, size // (2 if ngram_count else 4))
    if vectors.quantization == "pq":  # Longer codes would restore no accuracy.
        min_code_size = min(min_code_size, vectors.vectors.codes.shape[1])
    codebook_bytes = 4 * (CENTROID_COUNT + size) * size * 2  # Padding at most doubles the subspaces.
    uses_pq = codebook_bytes * (2 if ngram_count else 1) <= MAX_CODEBOOK_FRACTION * budget
    ngram_budget = min(MIN_NGRAM_FRACTION * budget, ngram_count * (size + NGRAM_BYTES))

    def get_codebook_bytes(code_size: int | None) -> int:
        return 4 * (CENTROID_COUNT + size) * -(-size // code_size) * code_size if code_size else 0

    word_bytes = int((budget - ngram_budget) / key_count - row_bytes)
    if uses_pq and word_bytes < size:
        word_bytes = int((budget - ngram_budget - codebook_bytes) / key_count - row_bytes)
    word_bytes = min(size, max(min_code_size, word_bytes))
    code_size = word_bytes if uses_pq and word_bytes < size else None
    budget -= get_codebook_bytes(code_size)
    key_count = min(key_count, int((budget - ngram_budget) / (row_bytes + word_bytes)))
    vector_size = size if uses_pq else word_bytes
    if not ngram_count:
        return _Plan(key_count, vector_size, code_size, None, None)
    ngram_code_size = max(1, size // (4 if code_size else 2)) if uses_pq else None
    budget -= key_count * (row_bytes + word_bytes) + get_codebook_bytes(ngram_code_size)
    ngram_count = int(budget / ((ngram_code_size or vector_size) + NGRAM_BYTES))
    return _Plan(key_count, vector_size, code_size, max(0, ngram_count), ngram_code_size)


def _apply_plan(vectors: KeyedVectors, plan: _Plan) -> KeyedVectors:
    keys = plan.key_count if plan.key_count < len(vectors) else vectors.index_to_key
    result = vectors.select_keys(keys, ignore_missing=True, max_ngrams=plan.ngram_count)
    if plan.vector_size < result.vector_size:
        result = result.reduce_dimensions(plan.vector_size)
    method: Method = "pq" if plan.code_size else "int8"
    return result.quantize(method, code_size=plan.code_size, ngram_code_size=plan.ngram_code_size)


def compress_to_size(vectors: HasVectors, max_size: int | str) -> KeyedVectors:
    """Returns the least lossy copy of `vectors` whose `.fastvec` file has at most `max_size` bytes.

    The first of these that fits is used: the present storage, float16, int8, product quantization with
    ever shorter codes, and the removal of the rarest keys. Subword vectors lose their least used n-grams
    before their words lose precision. PCA replaces product quantization if the codebooks are too large for
    `max_size`, and makes sparse vectors dense.

    Parameters
    ----------
    vectors : KeyedVectors or model
        The original, which is not changed.
    max_size : int or str
        Bytes, or a size such as "15MB" (15,000,000 bytes) or "1.5GiB".

    Returns
    -------
    KeyedVectors

    Raises
    ------
    ValueError
        If `max_size` is invalid, or too small for one key.
    """
    max_size, vectors = parse_size(max_size), vectors.wv
    if measure_file_size(vectors) <= max_size:
        return copy.deepcopy(vectors)
    value_count = getattr(vectors.vectors, "nnz", len(vectors) * vectors.vector_size)
    for method, value_bytes in SCALAR_BYTES.items():
        is_possible = value_bytes * value_count < max_size
        if is_possible and measure_file_size(result := vectors.quantize(method)) <= max_size:
            return result
    if is_sparse(vectors.vectors):
        size = min(SPARSE_VECTOR_SIZE, vectors.vector_size)
        return compress_to_size(vectors.reduce_dimensions(size), max_size)
    word_rows = vectors.quantize("int8", max_ngrams=None if get_ngram_rows(vectors) is None else 0)
    fixed_bytes = measure_file_size(word_rows.select_keys(0))
    row_bytes = (measure_file_size(word_rows) - fixed_bytes) / max(1, len(vectors)) - vectors.vector_size
    budget = float(max_size - fixed_bytes - HEADER_BYTES)
    while len(vectors) and (plan := _plan_compression(vectors, budget, row_bytes)).key_count > 0:
        if (excess := measure_file_size(result := _apply_plan(vectors, plan)) - max_size) <= 0:
            return result
        row_bytes += excess / plan.key_count + 0.1  # The kept keys are longer than the average.
    min_size = fixed_bytes + HEADER_BYTES + round(row_bytes) + vectors.vector_size
    message = f"max_size is {max_size:,} bytes, which is too small; one key needs about {min_size:,}"
    raise ParameterError(message, "max_size")


def compute_neighbour_overlap(original: KeyedVectors, compressed: KeyedVectors) -> float:
    """Returns the fraction of the original's 10 nearest neighbours that `compressed` also has in its 10.

    The queries are a fixed random sample of up to 500 keys of `compressed`. A removed neighbour is a miss.

    Parameters
    ----------
    original, compressed : KeyedVectors
        Each key of `compressed` must be in `original`.

    Returns
    -------
    float
        From 0 to 1.
    """
    keys = [key for key in compressed.index_to_key if key is not None]
    queries = [[keys[row]] for row in np.random.default_rng(0).permutation(len(keys))[:OVERLAP_QUERIES]]
    expected, actual = (
        {(index, key) for index, pairs in enumerate(vectors.most_similar_batch(queries)) for key, _ in pairs}
        for vectors in (original, compressed)
    )
    return len(expected & actual) / len(expected) if expected else 1.0
