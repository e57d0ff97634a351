"""What every picture needs: somewhere to draw, and text that is drawn as it is."""

from typing import Any

from fastboost._optional import require


def axes(ax: Any, **labels: str) -> Any:
    if ax is None:
        ax = require("matplotlib.pyplot", "fastboost.plots").subplots(layout="constrained")[1]
    ax.set(**labels)
    return ax


def plain(value: Any) -> str:
    """Between dollar signs, matplotlib would read a formula."""
    return str(value).replace("$", r"\$")
