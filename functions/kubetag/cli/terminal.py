"""Writes to the terminal. All text passes `visible` and is never parsed as markup, so tags cannot steer a terminal."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import typer

from kubetag.errors import BadInput
from kubetag.wording import visible

if TYPE_CHECKING:
    from rich.console import Console

Span = str | tuple[str, str]
"""Text, or text and its style."""

Result = TypeVar("Result", bound=Any)

STYLES = {"critical": "bold red", "warning": "yellow", "info": "cyan"}


def _console(stderr: bool = False) -> "Console":
    # Imported late: JSON output does not need it, and it is a good share of the start-up time.
    from rich.console import Console

    console = Console(stderr=stderr, highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 160
    return console


def _text(*spans: Span) -> Any:
    from rich.text import Text

    return Text.assemble(*((visible(s), "") if isinstance(s, str) else (visible(s[0]), s[1]) for s in spans))


def say(*spans: Span, indent: int = 0, stderr: bool = False, verbatim: bool = False) -> None:
    """One line. A terminal gets it wrapped between words, unless it is `verbatim`: something to be copied whole."""
    console, text = _console(stderr), _text(" " * indent, *spans)
    if not console.is_terminal or verbatim:
        console.print(text, soft_wrap=True)
        return
    for line in text[indent:].wrap(console, max(20, console.width - indent)):
        console.print(_text(" " * indent) + line, soft_wrap=True)


def note(remarks: Iterable[str]) -> None:
    for remark in remarks:
        say(("note: ", "yellow"), remark, stderr=True)


def complain(problems: Iterable[str]) -> None:
    for problem in problems:
        say(("error: ", "bold red"), problem, stderr=True)


def quote(title: str, lines: Iterable[str]) -> None:
    """A message in a frame, each line wrapped under its own indent."""
    from rich.console import Group
    from rich.padding import Padding
    from rich.panel import Panel

    console = _console()
    body = Group(*(Padding.indent(_text(line.lstrip() or " "), len(line) - len(line.lstrip())) for line in lines))
    console.print(Panel(body, title=_text(title), title_align="left", border_style="dim"))


def table(headers: Sequence[str], rows: Iterable[Sequence[Span]], stderr: bool = False) -> None:
    from rich import box
    from rich.table import Table

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, header_style="bold")
    for header in headers:
        grid.add_column(header, overflow="fold")
    for row in rows:
        grid.add_row(*map(_text, row))
    _console(stderr).print(grid)


def print_json(data: Any) -> None:
    sys.stdout.write(json.dumps(data, indent=2, default=str) + "\n")


def conclude(result: Result, output: str, show: Callable[[Result], None], errors: Iterable[str] = ()) -> NoReturn:
    """Prints a command's result, and exits with its status."""
    if output == "json":
        print_json(result.to_json())
    else:
        show(result)
    complain(errors)
    raise typer.Exit(result.status)


@contextmanager
def progress(title: str, logged: bool = False) -> Iterator[Callable[[str], None]]:
    """A spinner on standard error, if that is a terminal. It starts at the first call of what this yields.

    With `logged`, anything else gets a line for each new step. Work that is cut short says what it left behind in
    its exception's notes, which are shown here.
    """
    with ExitStack() as stack:
        spinner, starting = cache(lambda: stack.enter_context(_console(stderr=True).status(_text(title)))), Lock()
        log = cache(lambda words: say(f"{title}: {words}", stderr=True))

        def step(words: str) -> None:
            if sys.stderr.isatty():
                with starting:
                    spinner().update(_text(f"{title}: {words}"))
            elif logged:
                log(words)

        try:
            yield step
        except BaseException as error:
            for words in getattr(error, "__notes__", ()):
                say(words, stderr=True, verbatim=True)
            raise


def is_interactive() -> bool:
    return sys.stdin.isatty()


def confirm(question: str, yes: bool) -> bool:
    if yes:
        return True
    try:
        return typer.confirm(question, err=True)
    except typer.Abort:
        raise BadInput("no answer was given, so nothing was written; pass --yes to write without being asked") from None
