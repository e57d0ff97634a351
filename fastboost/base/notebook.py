"""How a notebook shows an estimator. Every text is escaped, since labels and column names come from users' data."""

import html
import reprlib
from typing import Any

import numpy as np

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 100
_brief.maxlist = _brief.maxdict = 10


def _text(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.size > _brief.maxlist:
        return f"array of shape {value.shape}"
    return _brief.repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value)


def _table(title: str, values: dict[str, Any], is_open: bool) -> str:
    if not values:
        return ""
    cell = '<td style="text-align:left"><code>{}</code></td>'
    rows = (cell.format(html.escape(name)) + cell.format(html.escape(_text(value))) for name, value in values.items())
    table = "".join(f"<tr>{row}</tr>" for row in rows)
    return f"<details{' open' if is_open else ''}><summary>{title}</summary><table>{table}</table></details>"


def estimator_html(name: str, changed: dict[str, Any], unchanged: dict[str, Any], fitted: dict[str, Any]) -> str:
    """A box of folding tables. It sets no colours, so that it suits any theme, and needs no script."""
    return (
        '<div style="display:inline-block;border:1px solid;border-radius:4px;padding:0.4em 0.8em">'
        f"<strong>{html.escape(name)}</strong> ({'fitted' if fitted else 'not fitted'})"
        + _table("Parameters", changed, is_open=True)
        + _table("Parameters at their defaults", unchanged, is_open=False)
        + _table("Fitted attributes", fitted, is_open=False)
        + "</div>"
    )
