"""The HTML report."""

import html
import os
import pathlib
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Report:
    """The page that `--report` writes. A notebook shows it."""

    html: str = field(repr=False)
    result: dict[str, Any]
    """What the command prints with `--json`."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a local file."""
        pathlib.Path(path).write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        # In a sandboxed frame the page can neither restyle the notebook nor run anything.
        return (
            f'<iframe sandbox="" title="Covey report" srcdoc="{html.escape(self.html)}" '
            'style="width: 100%; height: 800px; border: 0"></iframe>'
        )
