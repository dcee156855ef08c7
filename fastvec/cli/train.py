"""`fastvec train`"""

import time
from dataclasses import replace
from typing import Any

import click

import fastvec
from fastvec.cli.reading import add_corpus_options, pop_options, read_corpus, warn_if_raw_prose
from fastvec.cli.train_options import MODELS, add_model_options, build_model_arguments, reject_options
from fastvec.cli.validation import is_specified
from fastvec.data.text_options import TextOptions
from fastvec.io.facebook import is_facebook
from fastvec.io.migrations import State
from fastvec.io.paths import get_display_name, validate_outside_inputs
from fastvec.io.streams import open_read
from fastvec.io.vector_formats import FORMATS, validate_output
from fastvec.models.loading import load, save
from fastvec.models.presets import describe_choices
from fastvec.models.word2vec import Word2Vec
from fastvec.training.checkpoint import open_checkpoint

READING_OPTIONS = ("tokenize", "encoding", "errors", "documents", "column", "format")
# The others would change the model's structure or its text options.
REFRESH_OPTIONS = {
    "epochs", "alpha", "min_alpha", "window", "shrink_windows", "min_count", "max_vocab_size",
    "max_final_vocab", "sample", "ns_exponent", "weight_decay", "exact", "batch_words", "compute_loss",
    "seed", "comment", "workers", "checkpoint", "checkpoint_every",
}  # fmt: skip


def _validate_model_output(
    output: str, paths: tuple[str, ...], file_format: str | None, class_name: str
) -> None:
    if validate_output(output, paths, file_format) != "fastvec":
        if class_name == "PPMI":
            raise ValueError("ppmi's vectors are sparse, which only a .fastvec file can store")
        if class_name == "Doc2Vec" and file_format is None:
            raise ValueError(
                "only a .fastvec file stores the document vectors; for the words alone, pass --to"
            )
    if file_format == "fasttext" and class_name != "FastText":
        raise click.UsageError(f"--to fasttext does not apply to a {class_name} model")


def _load_initial_model(path: str) -> Word2Vec:
    with open_read(path) as stream:
        is_fasttext_file = is_facebook(stream.peek(16))
    model = fastvec.FastText.load_fasttext_format(path) if is_fasttext_file else load(path)
    if not isinstance(model, Word2Vec) or model._config.model_type == "Doc2Vec":
        raise ValueError(
            f"--init needs a whole Word2Vec or FastText model, and {get_display_name(path)} holds a "
            f"{type(model).__name__}"
        )
    return model


def _refresh_model(
    model: Word2Vec, paths: tuple[str, ...], reading: State, options: State, freeze_existing: bool
) -> None:
    checkpoint_options = {
        name: options.pop(name) for name in ("checkpoint", "checkpoint_every") if name in options
    }
    model._config = model._config.set_options({"workers": None} | options).validated
    recorded = model.wv.text_options
    if is_specified("tokenize"):  # `refresh` refuses another tokenizer than the recorded one.
        recorded = replace(recorded or TextOptions(), tokenize=reading["tokenize"])
    corpus = read_corpus(paths, recorded=recorded, workers=model.workers, **reading)
    report = model.refresh(corpus, freeze_existing=freeze_existing, **checkpoint_options)
    drift = f"a cosine distance of {report.mean_drift:.4f} on average, and {report.max_drift:.4f} at most"
    click.echo(f"added {len(report.added_keys):,} words; the existing ones moved by {drift}", err=True)


def _train_new_model(
    model: str, paths: tuple[str, ...], reading: State, arguments: State, phrases: bool, ray_options: State
) -> tuple[Any, int]:
    """Also returns the number of tokens."""
    class_name = MODELS[model][0]
    model_class = getattr(fastvec, class_name)
    if hasattr(model_class, "build_vocab"):  # A model without a corpus validates its arguments.
        untrained = model_class(**{k: v for k, v in arguments.items() if not k.startswith("checkpoint")})
        if class_name == "FastText" and 0 < untrained.wv.max_n < untrained.wv.min_n:
            raise click.UsageError("--min-n is above --max-n, which leaves no n-grams; raise --max-n")
    if ray_options["address"] is not None:
        if class_name not in ("Word2Vec", "FastText"):
            raise click.UsageError(f"--ray does not apply to --model {model}")
        if phrases:
            raise click.UsageError("--phrases does not apply with --ray; run `fastvec phrases` first")
        from fastvec.integrations.ray import train_on_ray

        trained = train_on_ray(model_class, paths, **ray_options, **arguments, **reading)
        return trained, trained.corpus_total_words
    corpus = read_corpus(paths, workers=arguments.get("workers"), **reading)
    warn_if_raw_prose(corpus, paths)
    if phrases:
        corpus = fastvec.Phrases(corpus, workers=arguments.get("workers"))[corpus]
    return model_class(corpus, **arguments), corpus.token_count


@click.command("train")
@click.argument("paths", metavar="CORPUS...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    required=True,
    help=".bin, .txt, .csv, .parquet or .npy, or .fastvec for the whole model. fasttext's .bin is a model.",
)
@click.option("--to", "file_format", type=click.Choice(FORMATS), help="Overrides the output's extension.")
@click.option("--model", type=click.Choice(list(MODELS)), default="cbow", show_default=True)
@click.option("--init", metavar="MODEL", help="Continue this model, with its options, and add the new words.")
@click.option(
    "--freeze-existing", is_flag=True, help="With --init: keep the existing words' vectors exactly."
)
@click.option("--phrases", is_flag=True, help="Join frequent pairs first, as in new_york.")
@click.option("--documents", type=click.Choice(["lines", "files"]), default="lines", help="Sentence unit.")
@add_corpus_options
@add_model_options
@click.option("--checkpoint", help="Save to and resume from this file, which is deleted on success.")
@click.option("--checkpoint-every", type=float, help="Seconds between checkpoints.  [default: 300]")
@click.option(
    "--ray", is_flag=False, flag_value="local", metavar="[ADDRESS]", help="Train on Ray; by default, locally."
)
@click.option("--replicas", type=int, help="Model replicas on Ray.  [default: one per node]")
def train_model(
    paths: tuple[str, ...], output: str, file_format: str | None, model: str, init: str | None, **options: Any
) -> None:
    """Train word vectors on text.

    CORPUS is files of text or records, directories, saved corpora, or - for standard input.
    """
    reading = pop_options(options, READING_OPTIONS)
    ray_options = {"address": options.pop("ray"), "replicas": options.pop("replicas")}
    phrases, freeze_existing = options.pop("phrases"), options.pop("freeze_existing")
    options = {name: value for name, value in options.items() if value is not None}
    if ray_options["address"] is None and ray_options["replicas"] is not None:
        raise click.UsageError("--replicas needs --ray")
    if freeze_existing and init is None:
        raise click.UsageError("--freeze-existing needs --init")
    if checkpoint := open_checkpoint(options.get("checkpoint"), options.get("checkpoint_every")):
        checkpoint.validate_output(output)
        validate_outside_inputs(options["checkpoint"], paths)

    start, first_epoch = time.perf_counter(), 0
    if init is None:
        arguments = build_model_arguments(model, options)
        _validate_model_output(output, paths, file_format, MODELS[model][0])
        trained, token_count = _train_new_model(model, paths, reading, arguments, phrases, ray_options)
    else:
        specified = {*options, *filter(is_specified, ("model", "phrases", "ray"))}
        reject_options(specified - REFRESH_OPTIONS, "with --init, which keeps the model's own")
        trained = _load_initial_model(init)
        # Only the whole model may replace its earlier version.
        inputs = paths if validate_output(output, paths, file_format) == "fastvec" else (*paths, init)
        _validate_model_output(output, inputs, file_format, trained._config.model_type)
        first_epoch = len(trained.epoch_losses)
        _refresh_model(trained, paths, reading, dict(options), freeze_existing)
        token_count = trained.corpus_total_words
    save(trained, output, file_format)
    if checkpoint:
        checkpoint.remove_file()
    seconds = time.perf_counter() - start
    if init is None and arguments.get("preset"):
        click.echo(describe_choices(getattr(trained, "_config", trained)), err=True)
    for epoch, loss in enumerate(
        trained.epoch_losses[first_epoch:] if options.get("compute_loss") else (), 1
    ):
        click.echo(f"epoch {epoch}: loss {loss:,.1f}", err=True)
    click.echo(f"{len(trained.wv):,} words from {token_count:,} tokens in {seconds:.1f} s", err=True)
