"""Figures that can be drawn as one page."""

from abc import ABC, abstractmethod
from html import escape
from pathlib import Path

from calibrant.rows.inputs import FileName

_FRAME_STYLE = "width: 100%; height: 48rem; border: 0"


class Page(ABC):
    @abstractmethod
    def _page(self, *, framed: bool) -> str: ...

    def to_html(self) -> str:
        """One page that needs nothing else."""
        return self._page(framed=False)

    def save(self, path: FileName) -> None:
        """Write that page."""
        Path(path).write_text(self.to_html(), encoding="utf-8")

    def _repr_html_(self) -> str:
        """In a frame, so that the page's styles and the notebook's leave each other alone."""
        page = escape(self._page(framed=True))
        return f'<iframe title="Calibrant report" style="{_FRAME_STYLE}" sandbox srcdoc="{page}"></iframe>'
