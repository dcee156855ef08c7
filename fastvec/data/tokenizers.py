"""Named tokenizers: a splitting rule and its modifiers, such as "words+turkish+fold"."""

import re
import unicodedata
from functools import cache
from typing import cast

import numpy as np

from fastvec._utils.imports import import_extra
from fastvec._utils.validation import ParameterError
from fastvec.data.vocabulary import Vocabulary

# The modifiers that each rule accepts. Saved models name these rules, so their results must not change.
RULE_MODIFIERS = {
    "whitespace": ("fold", "segment", "unsegmented"),
    "words": ("fold", "segment", "unsegmented", "turkish", "cased"),
    "terms": ("fold", "segment", "unsegmented", "turkish", "cased"),
    "sklearn": ("unsegmented",),
    "words-v1": (),
}
CONFLICTING_MODIFIERS = (("turkish", "cased"), ("segment", "unsegmented"))

# Accents, Hebrew points, Arabic vowel marks and tatweel. The marks of й, ў and ї distinguish letters.
FOLDED_MARK = (
    "[\u0300-\u0337\u0339-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u0652\u0656-\u065f\u0670]"
    "(?<![иИуУ]\u0306)(?<![іІ]\u0308)"
)
HAN_AND_HIRAGANA = "\u3005-\u3007\u3041-\u309f\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
KATAKANA = "\u30a0-\u30ff\uff66-\uff9f"
# Thai, Lao, Myanmar and Khmer.
SOUTHEAST_ASIAN = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff"
UNSPACED_RUN = f"([{HAN_AND_HIRAGANA}{KATAKANA}{SOUTHEAST_ASIAN}\U000e0100-\U000e01ef]+)"

# Few single words have this many characters of their script.
MIN_CLAUSE_LENGTHS = {f"[{HAN_AND_HIRAGANA}]": 6, f"[{SOUTHEAST_ASIAN}]": 20}
# Also the most that one token counts for, so that a few very long lines cannot dominate the sample.
MIN_UNSEGMENTED_LENGTH = 100
# Multiples of the golden ratio, because a fixed stride can alias with periodic text.
SAMPLE_FRACTIONS = np.arange(256) * (5**0.5 - 1) / 2 % 1


class UnsegmentedTextError(ParameterError):
    """The text has no spaces between its words, and the tokenizer does not segment it."""


@cache
def parse_tokenizer(name: str) -> tuple[str, frozenset[str]]:
    """Validates `name`, and returns its rule and its modifiers."""
    rule, *modifiers = name.split("+")
    if rule not in RULE_MODIFIERS:
        message = f"tokenize must be one of {', '.join(RULE_MODIFIERS)}, with optional modifiers"
        raise ParameterError(f"{message} as in words+segment, not {name!r}", "tokenize")
    if invalid := [modifier for modifier in modifiers if modifier not in RULE_MODIFIERS[rule]]:
        message = f"tokenize={name!r} has the invalid modifier {invalid[0]!r}; {rule!r} accepts"
        raise ParameterError(f"{message} {', '.join(RULE_MODIFIERS[rule]) or 'none'}", "tokenize")
    for first, second in CONFLICTING_MODIFIERS:
        if first in modifiers and second in modifiers:
            raise ParameterError(f"tokenize={name!r} cannot have both {first} and {second}", "tokenize")
    return rule, frozenset(modifiers)


def rewrite_text(text: str, modifiers: frozenset[str]) -> str:
    """Applies the modifiers that precede the native split. Line ends are preserved."""
    text = unicodedata.normalize("NFC", text)
    if "turkish" in modifiers:
        text = text.replace("I", "ı")
    if "fold" in modifiers and not text.isascii():
        text = unicodedata.normalize("NFC", re.sub(FOLDED_MARK, "", unicodedata.normalize("NFD", text)))
    if "segment" in modifiers:
        # ICU receives only these scripts, so that the rule alone determines how other text is split.
        parts = re.split(UNSPACED_RUN, text)
        if len(parts) > 1:
            words = import_extra("icu4py.breakers", "segment").WordBreaker("\n".join(parts[1::2]), "")
            parts[1::2] = " ".join(words).split("\n")
        text = " ".join(parts)
    return text


def reject_unsegmented(ids: np.ndarray, vocabulary: Vocabulary, tokenize: object) -> None:
    """Raises if most characters of a sample of the tokens are in unsegmented clauses."""
    if not isinstance(tokenize, str):
        return
    rule, modifiers = parse_tokenizer(tokenize)
    if rule == "words-v1" or modifiers & {"segment", "unsegmented"}:
        return
    if len(ids) > len(SAMPLE_FRACTIONS):
        ids = ids[(SAMPLE_FRACTIONS * len(ids)).astype(np.int64)]
    keys = cast(list[str], vocabulary.keys_of(ids))
    if (text := "".join(keys)).isascii() or not re.search(UNSPACED_RUN, text):
        return
    tokens = [key[:MIN_UNSEGMENTED_LENGTH] for key in keys]
    clauses = list(filter(_is_clause, tokens))
    if sum(map(len, clauses)) >= max(MIN_UNSEGMENTED_LENGTH, sum(map(len, tokens)) / 2):
        segmenting = tokenize if rule in ("words", "terms") else "words"
        raise UnsegmentedTextError(
            f"the text needs segmenting: it has no spaces between words, as in {clauses[0][:20]!r}. Pass "
            f'tokenize="{segmenting}+segment", or tokenize="{tokenize}+unsegmented" to read it as it is',
            "tokenize",
        )


def _is_clause(token: str) -> bool:
    return any(len(re.findall(script, token)) >= length for script, length in MIN_CLAUSE_LENGTHS.items())
