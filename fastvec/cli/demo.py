"""`fastvec demo`"""

import time

import click

import fastvec
from fastvec.analysis.words import find_neighbours
from fastvec.cli.output import print_table
from fastvec.data.stdlib_prose import read_stdlib_sentences

WORDS = ("file", "error", "integer", "thread", "directory", "month", "socket", "unicode")


@click.command("demo")
def run_demo() -> None:
    """Train on the standard library's prose, and show neighbours."""
    corpus = fastvec.Corpus(read_stdlib_sentences())
    start = time.perf_counter()
    vectors = fastvec.Word2Vec(corpus, sg=1, preset="best").wv
    seconds = time.perf_counter() - start
    click.echo(f"Trained {len(vectors):,} words on {corpus.token_count:,} tokens in {seconds:.1f} s.\n")
    words = [word for word in WORDS if word in vectors]
    neighbours = [", ".join(map(str, keys)) for keys in find_neighbours(vectors, words, 6)]
    print_table(["word", "nearest"], zip(words, neighbours, strict=True))
