"""`fastvec analogy`"""

import click

from fastvec.analysis.words import resolve_key
from fastvec.cli.output import json_option, print_rows
from fastvec.models.loading import load_vectors


@click.command("analogy")
@click.argument("model")
@click.argument("words", nargs=3, metavar="A B C")
@click.option("-n", "--topn", default=10, type=click.IntRange(1), help="The number of answers.")
@click.option("--method", type=click.Choice(["add", "mul"]), default="add", help="3CosAdd or 3CosMul.")
@click.option("--limit", type=click.IntRange(1), help="Use only the first LIMIT words of the file.")
@json_option
def solve_analogy(
    model: str, words: tuple[str, ...], topn: int, method: str, limit: int | None, as_json: bool
) -> None:
    """Solve "A is to B as C is to what?", as in: man king woman.

    The three words are excluded from the answers.
    """
    vectors = load_vectors(model, limit)
    a, b, c = (resolve_key([vectors], word) for word in words)
    search = vectors.most_similar if method == "add" else vectors.most_similar_cosmul
    print_rows(["word", "score"], search(positive=[b, c], negative=[a], topn=topn), as_json)
