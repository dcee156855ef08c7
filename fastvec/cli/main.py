"""The `fastvec` command. Each subcommand is imported on use from the module with its name."""

import importlib
import logging
import warnings

import click

import fastvec

# Each command's function, and its summary for `fastvec --help`, which thus imports none of them.
COMMANDS = {
    "analogy": ("solve_analogy", 'Solve "A is to B as C is to what?".'),
    "bias": ("analyze_bias", "Measure bias, or remove a direction."),
    "change": ("rank_changes", "Rank words by semantic change."),
    "compress": ("compress_vectors", "Write a smaller copy of vectors, and compare it with the original."),
    "convert": ("convert_vectors", "Convert a model or vector file to another format."),
    "demo": ("run_demo", "Train on the standard library's prose, and show neighbours."),
    "distill": ("distill_vectors", "Average a transformer's vectors over a corpus into word vectors."),
    "embed": ("embed_texts", "Pool word vectors into a row for each text."),
    "evaluate": ("evaluate_vectors", "Score models side by side on benchmarks."),
    "info": ("print_file_info", "Show the kind, size, options and format version of a file."),
    "lexicon": ("process_lexicon", "Read, extend and create lexicons of rated words."),
    "phrases": ("list_phrases", "List the phrases of a text, such as new_york."),
    "plot": ("draw_plot", "Draw maps, analogies, change, bias and the loss."),
    "senses": ("cluster_senses", "Cluster a word's occurrences by their contextual vectors."),
    "similar": ("list_neighbours", "List the nearest neighbours of words."),
    "tfidf": ("query_tfidf", "Show documents' top terms by tf-idf, or search them."),
    "train": ("train_model", "Train word vectors on text."),
    "wordnet": ("query_wordnet", "Compare vectors with WordNet, or retrofit them to a graph."),
}
USER_ERRORS = (OSError, ValueError, KeyError, MemoryError, ImportError, FloatingPointError)


class _LazyGroup(click.Group):
    """Also prints the library's errors and warnings, one line each."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"fastvec.cli.{cmd_name}")
        return getattr(module, COMMANDS[cmd_name][0])

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> object:
        first_argument = ctx.args[0] if ctx.args else None  # The subcommand, if the command is a group.

        def format_problem(problem: object) -> str:
            from fastvec.cli.messages import format_message

            command = self.get_command(ctx, ctx.invoked_subcommand or "")
            return format_message(problem, getattr(command, "commands", {}).get(first_argument, command))

        def print_warning(warning: object, *_: object, **__: object) -> None:
            click.echo(f"Warning: {format_problem(warning)}", err=True)

        logger, handler = logging.getLogger("fastvec"), logging.Handler(logging.WARNING)
        handler.emit = lambda record: print_warning(record.getMessage())  # type: ignore[method-assign]
        logger.addHandler(handler)
        try:
            with warnings.catch_warnings():
                warnings.showwarning = print_warning  # type: ignore[assignment]
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click exits silently when the reader, such as `head`, closes the pipe.
        except USER_ERRORS as error:
            raise click.ClickException(format_problem(error)) from error
        finally:
            logger.removeHandler(handler)


def _print_version(context: click.Context, _: click.Parameter, is_requested: bool) -> None:
    if is_requested:
        from fastvec._native import simd

        click.echo(f"fastvec {fastvec.__version__} ({simd.LEVEL})")
        context.exit()


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.option(
    "--version",
    is_flag=True,
    expose_value=False,
    callback=_print_version,
    help="Show version and SIMD level.",
)
def main() -> None:
    """Train, query and analyze word vectors."""
