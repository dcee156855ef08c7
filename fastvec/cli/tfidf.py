"""`fastvec tfidf`"""

import os
from collections.abc import Sequence
from typing import Any

import click

import fastvec
from fastvec.cli.output import json_option, print_rows
from fastvec.cli.reading import add_corpus_options, read_corpus
from fastvec.data.corpus import Corpus, is_saved
from fastvec.data.text_files import find_files
from fastvec.data.text_options import TextOptions


@click.command("tfidf", context_settings={"default_map": {"tokenize": "words"}})
@click.argument("paths", nargs=-1, required=True)
@click.option("-q", "--query", help="Rank the documents by their cosine with this text.")
@click.option("-t", "--term", "terms", multiple=True, help="Show this term's idf; repeatable.")
@click.option("-n", "--topn", type=click.IntRange(1), default=10, help="Terms per document, or documents.")
@click.option(
    "--documents",
    type=click.Choice(["lines", "files"]),
    help="Document unit.  [default: lines for one file or for records, otherwise files]",
)
@click.option("--scheme", type=click.Choice(["log1p", "sublinear", "sklearn"]), default="log1p")
@add_corpus_options
@json_option
def query_tfidf(paths: Sequence[str], terms: Sequence[str], topn: int, as_json: bool, **options: Any) -> None:
    """Show documents' top terms by tf-idf, or search them.

    PATHS are files of text or records, or directories; "-" is standard input. Lines and records are
    numbered from 1.
    """
    query, scheme, tokenize = map(options.pop, ("query", "scheme", "tokenize"))
    if query is not None and terms:
        raise click.UsageError("specify --query or --term, not both")
    files = find_files(paths, options["format"])
    is_text = all(file.format == "text" for file in files) and not is_saved(files[0].path)
    is_per_file = is_text and (len(paths) > 1 or os.path.isdir(paths[0]))
    options["documents"] = options["documents"] or ("files" if is_per_file else "lines")
    # Tokenized input is no error, since the tokenizer also applies to the query.
    corpus = read_corpus(paths, recorded=TextOptions(tokenize), **options)
    if len(corpus) == 1 and scheme != "sklearn":
        raise ValueError("there is only one document, so every idf is 0; specify several files or lines")
    norm = "l2" if scheme == "sklearn" else None
    vectorizer = fastvec.TfidfVectorizer(scheme=scheme, norm=norm, workers=options["workers"])
    matrix = vectorizer.fit_transform(corpus)
    matrix.row_labels = labels = corpus.names or range(1, len(corpus) + 1)
    vocabulary, idf = vectorizer.vocabulary_, vectorizer.idf_.tolist()

    if query is not None:
        tokens = Corpus.from_texts([query], tokenize)[0]
        if not any(token in vocabulary for token in tokens):
            raise ValueError(f"no word of the query {query!r} is in any document")
        return print_rows(("document", "cosine"), vectorizer.search(tokens, matrix, topn), as_json)
    if terms:
        tokens = [token for term in terms for token in Corpus.from_texts([term], tokenize)[0] or [term]]
        if unknown := [token for token in tokens if token not in vocabulary]:
            raise ValueError(f"{unknown[0]!r} is in no document")
        return print_rows(("term", "idf"), [(token, idf[vocabulary[token]]) for token in tokens], as_json)
    rows, column_terms, offsets = [], list(vectorizer.get_feature_names_out()), matrix.indptr.tolist()
    for label, start, end in zip(labels, offsets, offsets[1:], strict=False):
        top = start + (-matrix.data[start:end]).argsort(kind="stable")[:topn]
        entries = zip(matrix.indices[top].tolist(), matrix.data[top].tolist(), strict=True)
        rows += [(label, column_terms[column], weight, idf[column]) for column, weight in entries]
    print_rows(("document", "term", "weight", "idf"), rows, as_json)
