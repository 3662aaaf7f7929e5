"""The `loadahead` command."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from pipeline.cli import console, help
from pipeline.errors import LoadaheadError, OutputError, SettingError, format_suggestions

_INTERRUPTED_EXIT_CODE = 130


def run() -> None:
    """Run the command of `sys.argv`, and exit with its status."""
    # Imports make millions of objects that are never freed. Scanning them for garbage as they are
    # created, and destroying them at exit, takes up to a second.
    gc.set_threshold(200_000, 20, 100)
    status: int | None = None

    @atexit.register  # first, so that it runs after the libraries' own exit handlers
    def exit_without_teardown() -> None:
        if status is not None:
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(status)

    status = main(sys.argv[1:])
    sys.exit(status)


def main(argv: Sequence[str]) -> int:
    """Run one command, and return its exit status."""
    with console.log_to_console():
        return _run_command(argv)


def _run_command(argv: Sequence[str]) -> int:
    try:
        return _dispatch_command(argv) or 0
    except LoadaheadError as error:
        console.log_warnings(f"Error: {error}")
        return error.exit_code
    except OSError as error:  # a full disk, or a read-only directory
        console.log_warnings(f"Error: {error}")
        return OutputError.exit_code
    except KeyboardInterrupt:
        return _INTERRUPTED_EXIT_CODE


def _dispatch_command(argv: Sequence[str]) -> int | None:
    """Run a command. Each module is imported on demand, so that a command starts quickly."""
    if not argv or argv[0] in ("-h", "--help"):
        console.log_lines(help.format_overview())
        return None
    command = argv[0]
    if command not in help.PURPOSES:
        raise SettingError(
            f"There is no command {command!r}. {format_suggestions(command, help.PURPOSES)}"
        )
    options = _build_parser(command).parse_intermixed_args(argv[1:])
    if command == "train":
        from pipeline.cli.training import run_train
        from pipeline.cli.workers import apply_worker_arguments

        with apply_worker_arguments(options.settings) as words:
            run_train(words, options.multirun, options.config_dir)
    elif command == "tune":
        from pipeline.cli.training import run_tune

        run_tune(options.settings, options.config_dir)
    elif command in ("inspect", "compare"):
        from pipeline.cli import analysis

        analysis.COMMANDS[command](options.settings)
    elif command == "forecast":
        from pipeline.cli.operations import run_forecast
        from pipeline.cli.workers import apply_worker_arguments

        with apply_worker_arguments(options.settings) as words:
            return run_forecast(words)
    else:
        from pipeline.cli import operations

        return operations.COMMANDS[command](options.settings)
    return None


def _build_parser(command: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"loadahead {command}",
        description=f"{help.PURPOSES[command].capitalize()}.",
        epilog=help.format_details(command),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("settings", nargs="*", metavar="name=value", help="see below")
    if command == "train":
        parser.add_argument("-m", "--multirun", action="store_true", help="sweep over a,b,c values")
    if command in ("train", "tune"):
        parser.add_argument("--config-dir", type=Path, help="your own model/, task/ and data/ YAML")
    return parser
