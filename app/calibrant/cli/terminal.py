"""Print to a terminal. Users' text stays text."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from calibrant.cli.options import visible


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Nothing is printed without rows. Cells are plain text, whatever they hold."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for at, heading in enumerate(headings):
        grid.add_column(heading, justify="right" if at else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(Text(visible(cell)) for cell in row))
    if grid.rows:
        console = Console()
        console.width = console.width if console.is_terminal else 160
        console.print(Text(visible(title), "bold"), grid, "", sep="\n")


def say(text: str) -> None:
    print("\n".join(map(visible, text.split("\n"))))
