"""The models of `fastvec train`, and the options that it passes to them."""

import inspect

import click

import fastvec
from fastvec.cli.reading import Command, combine_options
from fastvec.io.migrations import State

# Each model's class name and fixed arguments.
MODELS: dict[str, tuple[str, State]] = {
    "skipgram": ("Word2Vec", {"sg": 1}),
    "cbow": ("Word2Vec", {"sg": 0}),
    "fasttext": ("FastText", {"sg": 1}),
    "fasttext-cbow": ("FastText", {"sg": 0}),
    "doc2vec": ("Doc2Vec", {"dm": 1}),
    "doc2vec-dbow": ("Doc2Vec", {"dm": 0}),
    "glove": ("GloVe", {}),
    "ppmi": ("PPMI", {}),
    "svd": ("SVD", {"weighting": "ppmi"}),
    "lsa": ("SVD", {"weighting": "tfidf"}),
}
# By parameter: its type or choices, its help, and its defaults without a preset.
MODEL_OPTIONS: dict[str, tuple[type | list[str], str, str]] = {
    "preset": (
        ["best", "fast", "none"],
        "Chooses the options marked *; fast is for skipgram and cbow.",
        "best",
    ),
    "vector_size": (int, "Dimensions.", "100"),
    "window": (int, "* Context words on each side.", "5; glove 10; ppmi and svd 2"),
    "shrink_windows": (bool, "Draw each window's radius at random.", "on"),
    "min_count": (int, "Drop rarer words.", "5"),
    "max_vocab_size": (int, "Keep this many words, and those tied with the last.", "all"),
    "max_final_vocab": (int, "Keep at most this many words.", "all"),
    "sorted_vocab": (bool, "Order the words by descending count.", "on"),
    "null_word": (bool, "Add gensim's padding word.", "off"),
    "epochs": (int, "* Passes over the corpus.", "5; doc2vec 10; glove 15"),
    "alpha": (float, "* First learning rate, or context smoothing.", "0.025; glove 0.05; ppmi and svd 0.75"),
    "min_alpha": (float, "Last learning rate.", "0.0001"),
    "sample": (float, "* Subsampling threshold.", "0.001; glove, ppmi and svd 0"),
    "negative": (int, "* Negative samples per pair.", "5; with --hs 0"),
    "ns_exponent": (float, "* Negatives are drawn by count to this power.", "0.75"),
    "hs": (bool, "Hierarchical softmax.", "off"),
    "loss": (["sampled", "softmax"], "softmax is the full softmax.", "sampled"),
    "exact": (bool, "Train one pair at a time; several times slower.", "off"),
    "cbow_mean": (bool, "Average the context vectors, or else sum them.", "on"),
    "vectors": (["input", "sum"], "* Output W, or W + C.", "input"),
    "weight_decay": (float, "* Weight decay between epochs.", "0"),
    "batch_words": (int, "The maximum tokens in a chunk of work.", "10000"),
    "min_n": (int, "fasttext's minimum n-gram length.", "3"),
    "max_n": (int, "fasttext's maximum n-gram length.", "6"),
    "bucket": (int, "fasttext's number of n-gram buckets.", "2000000"),
    "dbow_words": (bool, "* Also train word vectors in doc2vec-dbow.", "off"),
    "x_max": (float, "* The count at which glove's weight reaches 1.", "100"),
    "exponent": (float, "The exponent of glove's weight.", "0.75"),
    "window_weighting": (
        ["flat", "harmonic", "word2vec"],
        "* For ppmi and svd: the weight by distance.",
        "flat",
    ),
    "add_k": (float, "For ppmi and svd: added to every count.", "0"),
    "shift": (float, "For ppmi and svd: its logarithm is subtracted.", "1"),
    "power": (float, "For svd and lsa: the exponent of the singular values.", "0.5"),
    "scheme": (str, "lsa's tf-idf scheme.", "log1p"),
    "memory": (int, "For glove, ppmi and svd: the bytes for counting.", "4 GiB"),
    "compute_loss": (bool, "Show each epoch's loss.", "off"),
    "seed": (int, "The random seed.", "1"),
    "comment": (str, "A note to save with the model.", "none"),
}


def add_model_options(command: Command) -> Command:
    """Adds the parameters of MODEL_OPTIONS. One that the user does not specify is None."""
    options = []
    for name, (value_type, text, default) in MODEL_OPTIONS.items():
        flag = name.replace("_", "-")
        declaration = f"--{flag}/--no-{flag}" if value_type is bool else f"--{flag}"
        click_type = click.Choice(value_type) if isinstance(value_type, list) else value_type
        options.append(
            click.option(declaration, type=click_type, default=None, help=f"{text}  [default: {default}]")
        )
    return combine_options(*options)(command)


def reject_options(names: set[str], context: str) -> None:
    if names:
        raise click.UsageError(f"--{min(names).replace('_', '-')} does not apply {context}")


def build_model_arguments(model: str, options: State) -> State:
    """The constructor's arguments, from the options that the user specified."""
    class_name, fixed = MODELS[model]
    accepted = set(inspect.signature(getattr(fastvec, class_name)).parameters)
    if class_name == "SVD":
        from fastvec.models.svd import WEIGHTING_OPTIONS

        accepted -= set(WEIGHTING_OPTIONS["ppmi" if model == "lsa" else "tfidf"])
    reject_options(
        options.keys() - (accepted - {"dbow_words"} if model == "doc2vec" else accepted),
        f"to --model {model}",
    )
    defaults: State = {"negative": 0} if options.get("hs") else {}
    if "preset" in accepted:
        preset = options.get("preset", "best")
        options = options | {"preset": None if preset == "none" else preset}
    return fixed | defaults | options
