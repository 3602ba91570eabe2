"""Print to a terminal. Users' text stays text."""

from collections.abc import Iterable, Iterator, Sequence
from operator import add

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from calibrant.cli.options import visible


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Nothing is printed without rows. Cells are plain text, whatever they hold."""
    lines = [list(map(visible, row)) for row in rows]
    if not lines:
        return
    console = Console()
    if not console.is_terminal:
        print(visible(title), *_aligned([list(headings), *lines]), "", sep="\n")
        return
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for at, heading in enumerate(headings):
        grid.add_column(heading, justify="right" if at else "left", overflow="fold")
    for line in lines:
        grid.add_row(*map(Text, line))
    console.print(Text(visible(title), "bold"), grid, "", sep="\n")


def _aligned(lines: list[list[str]]) -> Iterator[str]:
    """For a file or a pipe, where no cell should be folded."""
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        yield "   ".join([line[0] + gaps[0], *map(add, gaps[1:], line[1:])])


def say(text: str) -> None:
    print("\n".join(map(visible, text.split("\n"))))
