"""Rows of word2vec text, to and from float32, without the GIL and independent of the locale."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.math cimport fabsf, isfinite
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memchr, memcpy

cdef extern from *:
    int __builtin_ctzll(unsigned long long bits) nogil

cdef enum:
    POWER_COUNT = 309
    PADDING_BYTES = 32  # Digits are copied in fixed-size blocks, which may write past the end.

# The longest value and its space: " -0.000123456789".
MAX_VALUE_BYTES = 16

cdef double POWERS_OF_TEN[POWER_COUNT]
cdef uint64_t INTEGER_POWERS_OF_TEN[9]
cdef double STEP[255]  # By binary exponent: the gap between floats, times the 10^n that puts it in [1.5, 15).
cdef int STEP_POWER[255]  # -n
cdef char FOUR_DIGIT_STRINGS[40000]


cdef void fill_tables():
    cdef int i, power
    for i in range(POWER_COUNT):
        POWERS_OF_TEN[i] = float(f"1e{i}")
    for i in range(9):
        INTEGER_POWERS_OF_TEN[i] = <uint64_t>POWERS_OF_TEN[i]
    for i in range(255):
        gap, power = 2.0 ** (max(i, 1) - 150), -46
        while gap / 10.0**power >= 15:
            power += 1
        STEP[i], STEP_POWER[i] = gap / 10.0**power, power
    for i in range(40000):
        FOUR_DIGIT_STRINGS[i] = c"0" + (i // 4 // <int>POWERS_OF_TEN[3 - i % 4]) % 10


fill_tables()


cdef inline bint is_blank(char c) noexcept nogil:
    return c == c" " or c == c"\t" or c == c"\r"


cdef inline bint is_digit(char c) noexcept nogil:
    return <unsigned char>(c - c"0") < 10


cdef inline const char* read_digits(const char* p, uint64_t* digits) noexcept nogil:
    cdef uint64_t value = digits[0]
    while is_digit(p[0]):
        value = value * 10 + (p[0] - c"0")
        p += 1
    digits[0] = value
    return p


cdef inline const char* read_fraction(const char* p, const char* end, uint64_t* digits) noexcept nogil:
    """`read_digits`, eight bytes at a time: a loop would mispredict the end of every number."""
    cdef uint64_t word, non_digits
    cdef int count
    if p + 9 > end:
        return read_digits(p, digits)
    memcpy(&word, p, 8)
    word ^= 0x3030303030303030ULL
    non_digits = ((word + 0x7676767676767676ULL) | word) & 0x8080808080808080ULL
    count = __builtin_ctzll((non_digits >> 7) | (1ULL << 63)) + 1 >> 3
    word = word << (32 - 4 * count) << (32 - 4 * count)
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FFULL
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFFULL
    word = digits[0] * INTEGER_POWERS_OF_TEN[count] + <uint32_t>(word * 10000 + (word >> 32))
    p += count
    count = is_digit(p[0])  # Small values often have a ninth.
    digits[0] = word + count * (word * 9 + (p[0] - c"0"))
    return read_digits(p + count, digits)


cdef inline const char* read_number(const char* p, const char* end, float* out) noexcept nogil:
    """Returns the end of a finite number, or NULL. A line feed always follows somewhere."""
    cdef int negative = p[0] == c"-"
    p += negative | (p[0] == c"+")
    cdef const char* first = p
    cdef const char* digits_start
    cdef uint64_t digits = 0, exponent = 0
    cdef int64_t power = 0, count
    cdef double value
    p = read_digits(p, &digits)
    count = p - first
    if p[0] == c".":
        digits_start = p + 1
        p = read_fraction(digits_start, end, &digits)
        power = digits_start - p
        count -= power
    if count == 0:
        return NULL
    if count > 18:  # Too many for 64 bits: keep 18 significant digits.
        digits = 0
        while first < p:
            if first[0] != c".":
                if digits < 100000000000000000ULL:
                    digits = digits * 10 + (first[0] - c"0")
                else:
                    power += 1
            first += 1
    if p[0] | 32 == c"e":
        digits_start = p + 1 + (p[1] == c"-" or p[1] == c"+")
        first = read_digits(digits_start, &exponent)
        if not 0 < first - digits_start < 10:
            return NULL
        power += -<int64_t>exponent if p[1] == c"-" else <int64_t>exponent
        p = first
    value = <int64_t>digits
    if power <= 0:
        value /= POWERS_OF_TEN[min(-power, POWER_COUNT - 1)]
    else:
        value *= POWERS_OF_TEN[min(power, POWER_COUNT - 1)]
    out[0] = <float>(value * (1 - 2 * negative))
    return p if isfinite(out[0]) else NULL


cdef inline bint read_values(const char* p, const char* end, float* out, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        if not is_blank(p[0]):
            return False
        p += 1
        while is_blank(p[0]):
            p += 1
        p = read_number(p, end, out + i)
        if p == NULL:
            return False
    return p == end


cdef inline const char* find_field_start(const char* start, const char* p) noexcept nogil:
    while p > start and not is_blank((p - 1)[0]):
        p -= 1
    return p


cdef inline const char* trim_blanks(const char* start, const char* p) noexcept nogil:
    while p > start and is_blank((p - 1)[0]):
        p -= 1
    return p


cdef const char* read_row(const char* start, const char* end, float* out, Py_ssize_t size) noexcept nogil:
    """Returns the end of the key, or NULL."""
    cdef const char* key_end = start
    cdef const char* values = end
    cdef const char* last_word
    cdef uint64_t ignored = 0
    cdef float number
    cdef Py_ssize_t _
    if memchr(start, c"\r", end - start) != NULL:  # Several rows, with classic Mac OS line endings.
        return NULL
    while key_end < end and not is_blank(key_end[0]):
        key_end += 1
    if read_values(key_end, end, out, size):
        return key_end
    # The key may contain spaces, so count the values from the right.
    for _ in range(size):
        values = find_field_start(start, trim_blanks(start, values))
    key_end = trim_blanks(start, values)
    if not read_values(key_end, end, out, size):
        return NULL
    last_word = find_field_start(start, key_end)
    if last_word > start and key_end[0] == (last_word - 1)[0] == c"\t":  # An extra column.
        return NULL
    if last_word > start and read_number(last_word, end, &number) == key_end:
        # "route 66 0.5 0.1" has a key with a space; "route 0.6 0.5 0.1" has an extra value.
        if read_digits(last_word, &ignored) != key_end:
            return NULL
        if memchr(values, c".", end - values) == NULL and memchr(values, c"e", end - values) == NULL:
            return NULL
    return key_end


cdef inline const char* find_line_end(const char* p, const char* stop) noexcept nogil:
    return <const char*>memchr(p, c"\n", stop - p)


cdef const char* get_validated_start(const unsigned char[::1] text) except NULL:
    if text.shape[0] == 0 or text[text.shape[0] - 1] != c"\n":
        raise ValueError("text must end with a line feed")
    return <const char*>&text[0]


def count_rows(const unsigned char[::1] text, int64_t max_rows):
    """Counts up to `max_rows` non-blank lines. Returns that count, and the lines and bytes consumed."""
    cdef const char* start = get_validated_start(text)
    cdef const char* p = start
    cdef const char* end
    cdef int64_t rows = 0, lines = 0
    with nogil:
        while rows < max_rows and p < start + text.shape[0]:
            end = find_line_end(p, start + text.shape[0])
            rows += trim_blanks(p, end) > p
            lines += 1
            p = end + 1
    return rows, lines, p - start


def parse_rows(const unsigned char[::1] text, float[:, ::1] out):
    """Fills `out`. Returns the keys, one on each line, and the offset of an invalid line or -1."""
    cdef const char* start = get_validated_start(text)
    cdef const char* p = start
    cdef const char* end
    cdef const char* key_end
    cdef Py_ssize_t row = 0, key_bytes = 0, error_offset = -1
    keys = PyBytes_FromStringAndSize(NULL, text.shape[0])  # Only the pages that are written take memory.
    cdef char* key_buffer = keys
    with nogil:
        while row < out.shape[0] and p < start + text.shape[0]:
            end = find_line_end(p, start + text.shape[0])
            if trim_blanks(p, end) > p:
                key_end = read_row(p, trim_blanks(p, end), &out[row, 0], out.shape[1])
                if key_end == NULL:
                    error_offset = p - start
                    break
                while p < key_end and is_blank(p[0]):
                    p += 1
                memcpy(key_buffer + key_bytes, p, key_end - p)
                key_bytes += key_end - p + 1
                key_buffer[key_bytes - 1] = c"\n"
                row += 1
            p = end + 1
    return key_buffer[:key_bytes], error_offset


cdef inline char* write_number(char* p, float number) noexcept nogil:
    """Writes few digits, but always enough that parsing them as a float or a double gives `number`."""
    cdef uint32_t bits
    memcpy(&bits, &number, 4)
    p[0] = c"-"
    p += bits >> 31
    cdef uint32_t exponent = min((bits >> 23) & 255, 254), fraction = bits & 0x7FFFFF
    if number == 0:
        memcpy(p, b"0.0", 3)
        return p + 3

    # Every integer in [low, high] reads back as `number`. The margin covers rounding in doubles.
    cdef double step = STEP[exponent], exact = step * (fraction | (<uint32_t>(exponent > 0) << 23))
    cdef uint32_t low = <uint32_t>(exact - step * (0.25 if fraction == 0 else 0.5) + 1e-6) + 1
    cdef uint32_t high = <uint32_t>(exact + step * 0.5 - 1e-6)
    cdef uint32_t nearest = min(max(<uint32_t>(exact + 0.5), low), high), tens = high // 10
    cdef uint32_t is_shorter = tens * 10 >= low
    # Of two multiples of ten in the interval, prefer more trailing zeros, then the nearer.
    tens -= (tens * 10 >= low + 10) & ((tens % 10 == 1) | ((tens * 10.0 - exact > 5) & (tens % 10 != 0)))
    cdef uint32_t digits = nearest ^ ((nearest ^ tens) & (0 - is_shorter))  # A branch here would mispredict.
    cdef int power = STEP_POWER[exponent] + is_shorter
    while digits % 10 == 0:
        digits //= 10
        power += 1

    cdef char padded[9 + PADDING_BYTES]
    padded[0] = c"0" + digits // 100000000
    memcpy(padded + 1, FOUR_DIGIT_STRINGS + 4 * (digits // 10000 % 10000), 4)
    memcpy(padded + 5, FOUR_DIGIT_STRINGS + 4 * (digits % 10000), 4)
    memcpy(padded + 9, b"0000000000000000", 16)
    cdef int count = 6 + (digits >= 1000000) + (digits >= 10000000) + (digits >= 100000000)
    while digits < POWERS_OF_TEN[count - 1]:
        count -= 1
    cdef const char* text = padded + 9 - count
    cdef int integer_digits = count + power  # Digits before the point.
    if integer_digits < -3 or fabsf(number) >= 1e6:
        p[0], p[1] = text[0], c"."
        memcpy(p + 2, text + 1, 8)
        p += count + (count > 1)
        p[0], p[1] = c"e", (c"+" if integer_digits > 0 else c"-")
        memcpy(p + 2, FOUR_DIGIT_STRINGS + 4 * abs(integer_digits - 1) + 2, 2)
        return p + 4
    if integer_digits <= 0:
        memcpy(p, b"0.000000", 8)
        memcpy(p + 2 - integer_digits, text, 9)
        return p + 2 - integer_digits + count
    memcpy(p, text, 8)
    p[integer_digits] = c"."
    memcpy(p + integer_digits + 1, text + integer_digits, 8)
    return p + 1 + max(count, integer_digits + 1)


def format_rows(const unsigned char[::1] keys, const float[:, ::1] rows, unsigned char[::1] out):
    """Writes a line for each row and each line of `keys`. Returns the bytes written."""
    cdef const char* key = get_validated_start(keys)
    cdef const char* stop = key + keys.shape[0]
    cdef const char* end
    cdef Py_ssize_t row, i, size = rows.shape[1]
    if out.shape[0] < keys.shape[0] + rows.shape[0] * size * MAX_VALUE_BYTES + PADDING_BYTES:
        raise ValueError("out is too small")
    cdef char* p = <char*>&out[0]
    cdef const float* values
    with nogil:
        for row in range(rows.shape[0]):
            if key == stop:
                break
            end, values = find_line_end(key, stop), &rows[row, 0]
            memcpy(p, key, end - key)
            p += end - key
            key = end + 1
            for i in range(size):
                p[0] = c" "
                p = write_number(p + 1, values[i])
            p[0] = c"\n"
            p += 1
    return p - <char*>&out[0]
