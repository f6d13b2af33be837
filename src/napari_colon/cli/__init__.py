"""The command line: argument parsing, exit status and the report of errors."""

import sys
import warnings
from collections.abc import Sequence
from contextlib import ExitStack

import typer

from napari_colon import __version__
from napari_colon.cli.commands import load_commands, viewer
from napari_colon.cli.console import EXIT_BAD_INPUT, EXIT_INTERNAL_ERROR, print_error

COMMANDS = load_commands()


def main(arguments: Sequence[str] | None = None) -> int:
    """Run `napari-colon` and return its exit status."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments == ["--version"]:
        print(f"napari-colon {__version__}")
        return 0
    if not arguments or viewer.is_path(arguments[0], COMMANDS):
        arguments.insert(0, "view")
    with ExitStack() as exit_stack:
        exit_stack.enter_context(warnings.catch_warnings(action="default" if sys.warnoptions else "ignore"))
        try:
            command = typer.main.get_command(_create_app(exit_stack))
            return command.main(arguments, "napari-colon", standalone_mode=False) or 0
        except typer.TyperException as error:
            command_name = f"{arguments[0]} " if arguments[0] in COMMANDS else ""
            print_error(f"{error.format_message()} See 'napari-colon {command_name}--help'.")
            return EXIT_BAD_INPUT
        except Exception as error:
            from napari_colon.application.log import format_user_error, log_error

            print_error(log_error(error, f"The command {arguments[0]}"))
            return EXIT_BAD_INPUT if format_user_error(error) else EXIT_INTERNAL_ERROR


def _create_app(exit_stack: ExitStack) -> typer.Typer:
    app = typer.Typer(
        help="Review colon biopsies. For research use only; not a diagnostic device.\n\n"
        "With no command, 'napari-colon [PATH...]' opens napari with the panel.",
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )

    @app.callback()
    def configure_logging() -> None:  # It runs before a command, but not for `napari-colon --help`.
        from napari_colon.application.log import start_logging, stop_logging
        from napari_colon.cli.logged_warnings import route_warnings

        start_logging()
        exit_stack.callback(stop_logging)
        exit_stack.enter_context(route_warnings())

    for name, command in COMMANDS.items():
        app.command(name, short_help=(command.__doc__ or "").partition("\n")[0])(command)
    return app
