"""Draws the README's chart from the first table of docs/performance.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
section = (DOCS / "performance.md").read_text("utf-8").split("## ")[1]
jobs, peers, ratios = zip(*re.findall(r"^\| (.+) \| (.+) \| ([\d.]+)x \|$", section, re.MULTILINE)[::-1])
figure = Figure(figsize=(9, 3.6), layout="constrained")
ax = figure.subplots()
bars = ax.barh(jobs, [float(ratio) for ratio in ratios])
ax.bar_label(bars, [f"{ratio}x {peer}" for ratio, peer in zip(ratios, peers)], padding=4)
ax.axvline(1, color="black", linewidth=1)
ax.set(xlabel="speed over the fastest peer, on two cores", xlim=(0, 1.45 * max(map(float, ratios))))
ax.spines[["top", "right"]].set_visible(False)
figure.savefig(DOCS / "figures" / "speed.png", dpi=90)
