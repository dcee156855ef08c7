"""The options of the commands that read a corpus or tables, and reading a corpus."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, TypeVar

import click

from fastvec.cli.validation import is_specified
from fastvec.cli.word_lists import columns_option, encoding_option, header_option
from fastvec.data.corpus import Corpus, as_corpus, is_saved
from fastvec.data.text_files import FORMATS
from fastvec.io.migrations import State

Command = TypeVar("Command", bound=Callable[..., None])

PROSE_SAMPLE_SIZE = 5000
# About a tenth of the tokens of English prose end in punctuation, and far fewer in tokenized text.
PROSE_PUNCTUATION_FRACTION = 0.04
CORPUS_OPTIONS = ("tokenize", "column", "format", "encoding", "errors", "workers")


def combine_options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda result, option: option(result), reversed(options), command)


def pop_options(options: State, names: Iterable[str]) -> State:
    return {name: options.pop(name) for name in names}


add_table_options = combine_options(encoding_option, header_option, columns_option)
add_corpus_options = combine_options(
    click.option(
        "--tokenize",
        metavar="RULE[+MODIFIER...]",
        default="whitespace",
        help="whitespace; words (lowercase words of raw prose); terms (words of two or more characters); or "
        "sklearn. Modifiers: segment (Chinese, Japanese, Thai), unsegmented, fold (accents), turkish, cased.",
    ),
    click.option("--column", help="The records' text field.  [default: text, or the only string field]"),
    click.option("--format", type=click.Choice(FORMATS), help="The input's format.  [default: by extension]"),
    click.option("--encoding", default="utf-8", help="The text's encoding."),
    click.option("--errors", default="strict", help="For undecodable bytes: strict, replace or ignore."),
    click.option("--workers", type=int, help="Threads.  [default: all usable cores]"),
)


def read_corpus(paths: Sequence[str], **options: Any) -> Corpus:
    """Reads files of text or records, directories, "-" and saved corpora. `options` are `as_corpus`'s."""
    return as_corpus(corpus_file=list(paths), **options)


def warn_if_raw_prose(corpus: Corpus, paths: Sequence[str]) -> None:
    """Unless --tokenize was specified, reports that `king,` and `king` will be different words."""
    if is_specified("tokenize") or not corpus.text_options or is_saved(paths[0]):
        return
    tokens = corpus.vocabulary.keys_of(corpus.ids[:PROSE_SAMPLE_SIZE])
    punctuated = list(filter(re.compile(r"[^\W\d]{2,}[,.;:!?]").fullmatch, map(str, tokens)))
    if len(punctuated) > PROSE_PUNCTUATION_FRACTION * len(tokens):
        note = f"words keep their case and punctuation, as in {punctuated[0][-40:]!r}"
        click.echo(f"Note: {note}; for raw prose, add --tokenize words", err=True)
