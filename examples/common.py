"""What the examples share: reading a CSV, and saving figures."""

import argparse
import contextlib
import csv
import sys
from pathlib import Path

import pandas as pd


def lines_above_header(path):
    """Empty lines and comments. A header may start with "#,", for a column of row numbers."""
    lines = pd.read_csv(
        path, sep="\0", names=["line"], nrows=100, dtype=str, encoding="utf-8-sig", quoting=3, skip_blank_lines=False
    )["line"]
    return int(lines.fillna("").str.match(r'"?#(?![,;\t"])|[\s,;]*$').cummin().sum())


def read(path):
    options = {"sep": None, "engine": "python", "encoding": "utf-8-sig", "skipinitialspace": True}
    missing = {"keep_default_na": False, "na_values": ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]}
    table = pd.read_csv(path, skiprows=lines_above_header(path), **options, **missing)  # "None" is often a category.
    table = table.drop(columns="Unnamed: 0", errors="ignore")  # pandas saves its row numbers under no name.
    if (
        table.shape[1] < 2
        or not isinstance(table.index, pd.RangeIndex)
        or pd.to_numeric(table.columns, errors="coerce").notna().any()
    ):
        raise ValueError("the first line must name the columns: the features, then the label")
    table = table.dropna(how="all").dropna(how="all", axis="columns")
    if table.iloc[:, 1:].empty:
        raise ValueError("it needs a header on its first line, then rows of features and a label")
    for name, column in table.select_dtypes(exclude=["number", "bool"]).items():
        text = column.dropna().astype(str)
        if text.str.fullmatch(r"[-+]?[\d.,]+").mean() > 0.5:  # numbers, which one stray cell would turn into categories
            row = pd.to_numeric(text, errors="coerce").isna().idxmax()
            raise ValueError(
                f"column {name!r} holds numbers, but data row {row + 1} has {text[row]!r}; "
                "use one header line, a point for decimals, and an empty cell for a missing value"
            )
    if (is_missing := table.iloc[:, -1].isna()).any():
        raise ValueError(f"data row {is_missing.idxmax() + 1} has no target in the last column; drop such rows")
    table = table.map(lambda cell: cell.strip().casefold() if isinstance(cell, str) else cell)
    print(f"label: {table.columns[-1]}")
    return table.iloc[:, :-1], table.iloc[:, -1]


@contextlib.contextmanager
def blaming(path):
    """End with one line, not a traceback, if the file or its data is at fault."""
    try:
        yield
    except (OSError, ValueError, csv.Error) as error:
        sys.exit(f"{path}: {error}")


def parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--figures", type=Path, default=Path("figures"), help="the folder for the pictures")
    return parser


def save(figure, folder, name):
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / f"{name}.png", dpi=80)
    print(f"wrote {folder / name}.png")
