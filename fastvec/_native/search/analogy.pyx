"""Selects analogy answers from a block of word-to-candidate cosines."""

from libc.stdint cimport int32_t

import numpy as np

cdef enum:
    COS_ADD = 0
    COS_MUL = 1
    ONLY_B = 2
    SEGMENT_SIZE = 128


cdef inline float compute_score(int method, float epsilon, float a, float a_star, float b) noexcept nogil:
    cdef float one = 1, half = 0.5
    if method == COS_ADD:
        return a_star - a + b
    if method == COS_MUL:
        # Each cosine is mapped to (1 + cosine) / 2; two of the three factors of 1/2 cancel.
        return half * (one + a_star) * (one + b) / (one + a + epsilon + epsilon)
    return b


cdef inline bint exceeds_threshold(
    int method,
    float epsilon,
    const float *a,
    const float *a_star,
    const float *b,
    Py_ssize_t size,
    float threshold,
) noexcept nogil:
    """Few segments contain a better answer, and this test vectorizes, unlike a running maximum."""
    cdef Py_ssize_t i
    cdef int32_t hit_count = 0
    cdef float one = 1, offset = one + epsilon + epsilon
    if method == COS_MUL:  # Cross-multiplied to avoid a division.
        for i in range(size):
            hit_count += (one + a_star[i]) * (one + b[i]) > (threshold + threshold) * (offset + a[i])
    else:
        for i in range(size):
            hit_count += compute_score(method, epsilon, a[i], a_star[i], b[i]) > threshold
    return hit_count != 0


def update_answers(
    int method,
    float epsilon,
    const float[:, ::1] cosines,
    const int32_t[:, ::1] questions,
    const int32_t[::1] word_rows,
    const int32_t[::1] candidate_rows,
    float[::1] best_scores,
    int32_t[::1] answers,
):
    """Updates `best_scores` and `answers` in place. `questions` holds the indices of a, a* and b in
    `cosines` and `word_rows`; a candidate with one of their rows is skipped."""
    cdef Py_ssize_t question, segment, start, size, i, candidate_count = cosines.shape[1]
    cdef const float *a
    cdef const float *a_star
    cdef const float *b
    cdef const int32_t *words
    cdef int32_t row
    cdef float score
    cdef const float[::1] maxima = np.max(cosines, axis=1) if method == ONLY_B else None
    with nogil:
        for question in range(questions.shape[0]):
            words = &questions[question, 0]
            if method == ONLY_B and maxima[words[2]] <= best_scores[question]:
                continue
            a, a_star, b = &cosines[words[0], 0], &cosines[words[1], 0], &cosines[words[2], 0]
            for segment in range((candidate_count + SEGMENT_SIZE - 1) // SEGMENT_SIZE):
                start = segment * SEGMENT_SIZE
                size = min(<Py_ssize_t>SEGMENT_SIZE, candidate_count - start)
                score = best_scores[question]
                if not exceeds_threshold(method, epsilon, a + start, a_star + start, b + start, size, score):
                    continue
                for i in range(start, start + size):
                    score = compute_score(method, epsilon, a[i], a_star[i], b[i])
                    if score > best_scores[question]:
                        row = candidate_rows[i]
                        if row not in (word_rows[words[0]], word_rows[words[1]], word_rows[words[2]]):
                            best_scores[question], answers[question] = score, row
