"""Splits UTF-8 into tokens: first every separator becomes an ASCII space, then one scan finds the edges."""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcpy, memset

from fastvec._native.text.word_table cimport MAX_TOKEN_BYTES, PADDING, Spans

import unicodedata

import numpy as np

cdef extern from "Python.h" nogil:
    # These read constant tables, so they do not need the GIL.
    bint Py_UNICODE_ISSPACE(uint32_t character)
    bint Py_UNICODE_ISALNUM(uint32_t character)
    uint32_t Py_UNICODE_TOLOWER(uint32_t character)

cdef enum:
    BYTE_ORDER_MARK = 0xFEFF
    # str.lower() gives two characters for the first, and is context-sensitive for the second.
    DOTTED_CAPITAL_I = 0x130
    CAPITAL_SIGMA = 0x3A3
    FINAL_SIGMA = 0x3C2
    DOT_ABOVE = 0x307
    NON_JOINER = 0x200C
    MALFORMED = 0x110000

cdef enum:
    KNOWN = 1
    # Combining marks and joiners, without which Hindi or Persian words would be split.
    EXTENDS_WORD = 2
    MAY_COMPOSE = 4
    # Soft hyphens, direction marks and variation selectors, which affect only the display of a word.
    IGNORED = 8

cdef struct NormalizedText:
    Py_ssize_t size
    bint malformed
    bint needs_folding

cdef uint8_t IN_TOKEN[256]
cdef uint8_t ASCII_WORDS[2][128]  # Indexed by keep_case.
for code in range(256):
    IN_TOKEN[code] = code >= 128 or not chr(code).isspace()
for code in range(128):
    ASCII_WORDS[1][code] = code if chr(code).isalnum() or chr(code) in "_\n\r" else 32
    ASCII_WORDS[0][code] = Py_UNICODE_TOLOWER(ASCII_WORDS[1][code])

# Filled lazily.
cdef uint8_t TRAITS[MALFORMED + 1]


cdef uint8_t compute_traits(uint32_t character) noexcept with gil:
    text = chr(character)
    is_mark = unicodedata.category(text)[0] == "M"
    is_format = unicodedata.category(text) == "Cf" and not 0x200B <= character <= 0x200D
    is_jamo = 0x1160 <= character < 0x1200
    return (
        KNOWN
        | EXTENDS_WORD * (is_mark or character in (0x200C, 0x200D))
        | MAY_COMPOSE * (is_mark or is_jamo or not unicodedata.is_normalized("NFC", text))
        | IGNORED * (is_format or "VARIATION SELECTOR-" in unicodedata.name(text, ""))
    )


cdef inline uint8_t get_traits(uint32_t character) noexcept nogil:
    """Has no `with gil` block, since Cython would then acquire the GIL on every call."""
    if not TRAITS[character]:
        TRAITS[character] = compute_traits(character)
    return TRAITS[character]


cdef inline Py_ssize_t get_sequence_width(uint8_t lead) noexcept nogil:
    return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


cdef inline uint32_t decode_character(const uint8_t *text, Py_ssize_t width, Py_ssize_t size) noexcept nogil:
    """The non-ASCII character at `text`, or MALFORMED."""
    cdef uint32_t character = text[0] & (0x7F >> width)
    cdef Py_ssize_t i
    if width == 1 or width > size or text[0] > 0xF4:
        return MALFORMED
    for i in range(1, width):
        if text[i] & 0xC0 != 0x80:
            return MALFORMED
        character = character << 6 | text[i] & 0x3F
    if width != get_encoded_width(character) or 0xD800 <= character < 0xE000 or character > MALFORMED:
        return MALFORMED
    return character


cdef inline Py_ssize_t get_encoded_width(uint32_t character) noexcept nogil:
    return 1 + (character >= 0x80) + (character >= 0x800) + (character >= 0x10000)


cdef inline Py_ssize_t encode_character(uint32_t character, uint8_t *out) noexcept nogil:
    cdef Py_ssize_t i, width = get_encoded_width(character)
    for i in range(width - 1, 0, -1):
        out[i] = 0x80 | character & 0x3F
        character >>= 6
    out[0] = character if width == 1 else (0xF00 >> width) | character
    return width


cdef inline bint is_two_byte_letter(const uint8_t *text) noexcept nogil:
    """U+00C0 to U+07FF, which has Greek, Cyrillic, Hebrew and Arabic, and no whitespace."""
    return 0xC3 <= text[0] < 0xE0 and text[1] & 0xC0 == 0x80


cdef NormalizedText normalize_spaces(const uint8_t *text, Py_ssize_t size, uint8_t *out) noexcept nogil:
    """Copies the text without its non-ASCII whitespace, and without a BOM at the start of a line."""
    cdef NormalizedText result = NormalizedText(size, False, False)
    cdef Py_ssize_t index = 0, width
    cdef uint64_t block
    cdef uint32_t character
    memcpy(out, text, size)
    memset(out + size, 0, 8)
    while index < size:
        memcpy(&block, out + index, 8)
        if not block & 0x8080808080808080ULL:
            index += 8
            continue
        while text[index] < 0x80:
            index += 1
        if is_two_byte_letter(out + index):
            while is_two_byte_letter(out + index):
                index += 2
            continue
        width = get_sequence_width(text[index])
        character = decode_character(text + index, width, size - index)
        if character == MALFORMED:
            result.malformed = True
        elif Py_UNICODE_ISSPACE(character) or (
            character == BYTE_ORDER_MARK and (index == 0 or text[index - 1] == c"\n")
        ):
            memset(out + index, c" ", width)
        index += width
    return result


cdef bint continues_word(const uint8_t *text, Py_ssize_t size) noexcept nogil:
    """Whether the first character of `text` that is not IGNORED is a word character or a mark."""
    cdef Py_ssize_t index = 0, width
    cdef uint32_t character
    while index < size and text[index] >= 0x80:
        width = get_sequence_width(text[index])
        character = decode_character(text + index, width, size - index)
        if character == MALFORMED or character == NON_JOINER:
            return False
        if not get_traits(character) & IGNORED:
            return Py_UNICODE_ISALNUM(character) or get_traits(character) & EXTENDS_WORD
        index += width
    return index < size and IN_TOKEN[ASCII_WORDS[0][text[index]]]


cdef NormalizedText normalize_words(
    const uint8_t *text, Py_ssize_t size, uint8_t *out, bint keep_marks, bint keep_case, bint is_legacy
) noexcept nogil:
    """Copies line ends and word characters; all else becomes a space."""
    cdef NormalizedText result = NormalizedText(0, False, False)
    cdef const uint8_t *ascii_words = ASCII_WORDS[keep_case]
    cdef Py_ssize_t index = 0, written = 0, width
    cdef uint32_t character
    cdef uint8_t traits
    cdef bint is_in_word
    while index < size:
        if text[index] < 0x80:
            out[written] = ascii_words[text[index]]
            index += 1
            written += 1
            continue
        width = get_sequence_width(text[index])
        character = decode_character(text + index, width, size - index)
        index += width
        if character == MALFORMED:
            result.malformed = True
            character = c" "
        traits = get_traits(character) if keep_marks else 0
        is_in_word = written and IN_TOKEN[out[written - 1]]
        if is_legacy:
            result.needs_folding |= character == DOTTED_CAPITAL_I or character == CAPITAL_SIGMA
        elif is_in_word:
            if traits & IGNORED or (character == DOT_ABOVE and out[written - 1] == c"i"):
                continue
            if character == NON_JOINER and not continues_word(text + index, size - index):
                continue
            if character == CAPITAL_SIGMA and not (keep_case or continues_word(text + index, size - index)):
                character = FINAL_SIGMA
        if not keep_case:
            character = Py_UNICODE_TOLOWER(character)
        result.needs_folding |= traits & MAY_COMPOSE
        if not Py_UNICODE_ISALNUM(character) and not (traits & EXTENDS_WORD and is_in_word):
            character = c" "
        written += encode_character(character, out + written)
    result.size = written
    return result


cdef Py_ssize_t find_edges(const uint8_t *text, Py_ssize_t size, uint32_t *edges) noexcept nogil:
    """Branch-free, since token lengths are unpredictable."""
    cdef Py_ssize_t index, edge_count = 0
    cdef uint8_t inside, was_inside = 0
    for index in range(size):
        inside = IN_TOKEN[text[index]]
        edges[edge_count] = index
        edge_count += inside ^ was_inside
        was_inside = inside
    edges[edge_count] = size
    return (edge_count + 1) // 2


cdef Py_ssize_t drop_single_characters(const uint8_t *text, uint32_t *edges, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, kept_count = 0
    cdef uint32_t start, end
    for i in range(count):
        start, end = edges[2 * i], edges[2 * i + 1]
        edges[2 * kept_count], edges[2 * kept_count + 1] = start, end
        kept_count += end - start > get_sequence_width(text[start])
    return kept_count


cdef void normalize_newlines(uint8_t *text, Py_ssize_t size) noexcept nogil:
    cdef uint8_t *cursor = <uint8_t *>memchr(text, c"\r", size)
    while cursor:
        if cursor + 1 == text + size or cursor[1] != c"\n":
            cursor[0] = c"\n"
        cursor = <uint8_t *>memchr(cursor + 1, c"\r", text + size - cursor - 1)


cdef void find_line_ends(
    const uint8_t *text, Py_ssize_t size, const uint32_t *edges, Py_ssize_t count, int64_t[::1] ends
) noexcept nogil:
    cdef Py_ssize_t line, token = 0, index = 0
    for line in range(ends.shape[0]):
        index = <const uint8_t *>memchr(text + index, c"\n", size - index) - text + 1
        while token < count and edges[2 * token] < index:
            token += 1
        ends[line] = token


def count_lines(bytes data not None):
    """`data.count(b"\\n")`, several times faster and without the GIL."""
    return count_line_feeds(data, len(data))


cdef Py_ssize_t count_line_feeds(const uint8_t *text, Py_ssize_t size) noexcept:
    cdef Py_ssize_t index, first = 0, line_count = 0
    cdef uint8_t block_count
    with nogil:
        while first < size:
            block_count = 0  # A byte-wide sum vectorises best.
            for index in range(first, min(first + 224, size)):
                block_count += text[index] == c"\n"
            line_count += block_count
            first += 224
    return line_count


def split_text(
    bytes data not None, str rule, bint keep_case, bint universal_newlines, bint check_utf8,
    bint is_folded=False,
):
    """The tokens of `data` under a rule of `tokenizers.RULE_MODIFIERS`; None if it fails `check_utf8`.

    Sentences end at LF, and with `universal_newlines` also at a lone CR.
    """
    cdef const uint8_t *source = data
    cdef Py_ssize_t i, count, size = len(data)
    cdef bint extracts_words = rule != "whitespace", keep_marks = rule != "sklearn"
    cdef bint is_legacy = rule in ("sklearn", "words-v1"), drops_single = rule in ("sklearn", "terms")
    cdef uint32_t max_length = 0
    cdef NormalizedText result
    # Lower-casing can turn two bytes into three.
    text_array = np.empty(size + extracts_words * (size // 2) + PADDING, np.uint8)
    cdef uint8_t[::1] text = text_array
    with nogil:
        if extracts_words:
            result = normalize_words(source, size, &text[0], keep_marks, keep_case, is_legacy)
        else:
            result = normalize_spaces(source, size, &text[0])
    if result.malformed and check_utf8:
        return None
    if result.needs_folding and not is_folded:
        unfolded = data.decode("utf-8", "surrogatepass").lower() if is_legacy else (
            (<const char *>&text[0])[:result.size].decode("utf-8")
        )
        folded = unicodedata.normalize("NFC", unfolded) if keep_marks else unfolded
        if is_legacy or folded != unfolded:
            data = folded.encode("utf-8", "surrogatepass")
            return split_text(data, rule, keep_case, universal_newlines, False, True)

    edges_array = np.empty(result.size + 2, np.uint32)
    cdef uint32_t[::1] edges = edges_array
    with nogil:
        count = find_edges(&text[0], result.size, &edges[0])
        if drops_single:
            count = drop_single_characters(&text[0], &edges[0], count)
        if universal_newlines:
            normalize_newlines(&text[0], result.size)
        if result.size > MAX_TOKEN_BYTES:
            for i in range(count):
                max_length = max(max_length, edges[2 * i + 1] - edges[2 * i])
    if max_length > MAX_TOKEN_BYTES:
        raise OverflowError("a token is longer than 16 MiB")

    ends_array = np.empty(count_line_feeds(&text[0], result.size), np.int64)
    cdef int64_t[::1] ends = ends_array
    with nogil:
        find_line_ends(&text[0], result.size, &edges[0], count, ends)
    return Spans(text_array, edges_array[:2 * count], ends_array)
