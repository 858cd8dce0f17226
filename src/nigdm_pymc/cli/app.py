"""`nigdm`: the commands, and how their notices and errors reach the terminal."""

import sys
import warnings
from typing import Annotated, Any

import typer

from .. import __version__
from ..support.errors import ConvergenceWarning, InputError, Notice
from .fitting import fit
from .modelling import family_groups
from .options import with_groups
from .recover import recover
from .results import compare, report
from .simulating import equivalence, simulate
from .terminal import BAD_INPUT, quiet_ctrl_c, say, tolerant_output


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__, flush=True)
        raise typer.Exit


def _nigdm(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Fit choices and response times with the Normal-Inverse-Gamma diffusion model.

    Exit status: 0 done, 2 bad input, 3 finished but not converged.
    """


def make_app() -> typer.Typer:
    app = typer.Typer(
        callback=_nigdm,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    groups = family_groups()
    for command in (fit, simulate, report, compare, recover, equivalence):
        app.command()(with_groups(command, groups))
    return app


def _show(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    say(f"{'Notice' if category is Notice else 'Warning'}: {message}")


def main(arguments: list[str] | None = None) -> None:
    with quiet_ctrl_c(), tolerant_output(), warnings.catch_warnings():
        warnings.showwarning = _show
        warnings.simplefilter("default", Notice)
        warnings.simplefilter("default", ConvergenceWarning)
        try:
            make_app()(arguments, prog_name="nigdm")
        except (InputError, OSError, MemoryError) as error:
            say(f"Error: {str(error) or 'There is too little memory.'}")
            sys.exit(BAD_INPUT)
