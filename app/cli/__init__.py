"""The command line. A command's module is imported only when that command runs."""

import difflib
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from tokcast import __version__
from tokcast.app.cli.output import error_line
from tokcast.app.store.errors import StoreUnavailable
from tokcast.models.errors import ArtifactError, InputError

# Each command's module, and its line in `tokcast --help`.
COMMANDS = {
    "predict": ("predict", "Predict speed and memory fit of a model on a device."),
    "detect": ("detect", "Describe this machine, or one from its hardware tools' output."),
    "tune": ("tune", "Find the settings that make a model fastest."),
    "recommend": ("guide", "Find the hardware to buy for a model, or an upgrade."),
    "runnable": ("guide", "Find the best models that a machine runs."),
    "tiers": ("guide", "Find the best model and machine that each budget buys."),
    "sweep": ("guide", "Predict along depth, batch, quant, offload or device."),
    "capacity": ("guide", "Work out how many users a set-up serves."),
    "check": ("check", "Judge whether the runs in benchmark files are plausible."),
    "bench": ("bench", "Measure a model on this machine, and save the run."),
    "runs": ("runs", "List and remove this machine's saved runs."),
    "serve": ("serve", "Start the HTTP service."),
    "import": ("store", "Store the measurements in benchmark files."),
    "export": ("store", "Write out stored measurements."),
    "submissions": ("store", "List and review stored measurements."),
    "keys": ("store", "Manage API keys."),
    "catalogue": ("store", "Add your own devices and models."),
    "prices": ("store", "Use your own prices."),
    "train": ("train", "Fit a predictor to the measurements."),
    "predictors": ("train", "Manage trained predictors."),
    "evaluate": ("evaluate", "Measure accuracy on contributors that the fit has not seen."),
}
_BAD_INPUT = 2
_OBJECTS_BETWEEN_COLLECTIONS = 200_000  # start-up makes about this many, and none is garbage


def _print_version(asked: bool) -> None:
    if asked:
        print(f"tokcast {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Decode speed, prefill speed and memory fit of a language model on a device."""


def application(command: str | None = None) -> typer.Typer:
    """The program with one command loaded; or, for its help, with every command's name alone."""
    app = typer.Typer(
        name="tokcast",
        callback=_root,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    if command is None:
        for name, (_, summary) in COMMANDS.items():
            app.command(name, short_help=summary)(lambda: None)
    elif command in COMMANDS:
        app.add_typer(import_module(f"{__name__}.{COMMANDS[command][0]}").commands)
    else:
        raise InputError("", f"No such command: {command!r}.", difflib.get_close_matches(command, COMMANDS))
    return app


def run(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit status. Bad input is one line on standard error."""
    command = next((word for word in arguments if not word.startswith("-")), None)
    try:
        app = application(command)
        status = typer.main.get_command(app).main(arguments or ["--help"], "tokcast", standalone_mode=False)
        sys.stdout.flush()
    except InputError as error:
        from tokcast.app.cli.flags import in_words_of

        # A line of a price file is wrong in its columns, which are named like fields.
        is_in_file = error.problems[0].field.startswith(("file", "line "))
        error_line(str(error) if is_in_file else in_words_of(command, str(error)))
        return _BAD_INPUT
    except (ArtifactError, StoreUnavailable) as error:
        error_line(str(error))
        return _BAD_INPUT
    except typer.TyperException as error:
        if type(error).__name__ == "NoArgsIsHelpError":
            print(error.format_message(), file=sys.stderr)
        else:
            error_line(error.format_message())
        return _BAD_INPUT
    except BrokenPipeError:
        # The reader has gone, as with `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        error_line(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        return _BAD_INPUT
    except (typer.Abort, KeyboardInterrupt):
        return 130
    return status if isinstance(status, int) else 0


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = run(sys.argv[1:] if arguments is None else arguments)
    gc.freeze()  # the process is ending, so the collector need not walk its objects
    sys.exit(status)
