"""The benchmarks' data: synthetic shapes such as "100000x50", synthetic "text", and CSV files with a label column."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import train_test_split


def is_available(name, folder):
    name = name.removesuffix("+frame")
    if name[0].isdigit() or name == "text" or (folder and list(folder.glob(f"*/{name}*.csv.gz"))):
        return True
    print(f"\nskipping {name}: --data names no folder with {name}*.csv.gz in tabular/ or regression/")
    return False


def text(n_documents, n_words=30_000, n_topics=6):
    """TF-IDF of documents whose words follow Zipf's law, tilted by their topic."""
    rng = np.random.default_rng(0)
    y, lengths = rng.integers(n_topics, size=n_documents), rng.lognormal(4.6, 0.7, n_documents).astype(int) + 3
    below = np.cumsum((np.arange(n_words) + 3.0) ** -1.05 * rng.lognormal(0, 0.55, (n_topics, n_words)), axis=1)
    words = np.concatenate([np.searchsorted(below[k], below[k, -1] * rng.random(n)) for k, n in zip(y, lengths)])
    cells = np.arange(n_documents).repeat(lengths), words
    return TfidfTransformer().fit_transform(sparse.csr_matrix((np.ones(len(words)), cells), (n_documents, n_words))), y


def load(name, folder):
    """Training and test rows, the same for every library.

    They are float32, with categories one-hot encoded. NAME+frame keeps them as a frame's categoricals instead. The
    flights have too many for that, so theirs are numbered, and the column of aircraft is dropped.
    """
    if name == "text":
        X, y = text(6500)
        return X[:5000], y[:5000], X[5000:], y[5000:]
    if name[0].isdigit():
        n_rows, n_features, *n_classes = map(int, name.split("x"))
        n_test = 20_000 if n_features < 1000 else 5000
        X, y = make_classification(
            n_rows + n_test,
            n_features,
            n_informative=min(20, n_features - 2),
            n_classes=(n_classes or [2])[0],
            random_state=0,
        )
        X = np.ascontiguousarray(X, np.float32)
        return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]
    parts = [
        pd.read_csv(path)
        for path in sorted(folder.glob(f"tabular/{name.removesuffix('+frame')}*.csv.gz"), reverse=True)
    ]
    frame = pd.concat(parts)
    y = np.unique(frame.pop("label"), return_inverse=True)[1]
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    if name == "flights":
        frame = frame.drop(columns="tailnum").apply(
            lambda column: column.cat.codes if column.dtype == "category" else column
        )
    X = frame if name.endswith("+frame") else np.ascontiguousarray(pd.get_dummies(frame).to_numpy(np.float32))
    if len(parts) == 2:  # NAME-train and NAME-test
        return X[: len(parts[0])], y[: len(parts[0])], X[len(parts[0]) :], y[len(parts[0]) :]
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
    return X, y, X_test, y_test


def load_regression(name, folder):
    """As `load`, with categories numbered. A synthetic target is Friedman's first function, with more terms."""
    if name[0].isdigit():
        n_rows, n_features = map(int, name.split("x"))
        rng = np.random.default_rng(0)
        X = rng.random((n_rows + 20_000, n_features), np.float32)
        y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + X[:, 3:20] @ rng.uniform(0, 5, 17)
        y += rng.standard_normal(len(y)) * (0.5 + X[:, 4])
        return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]
    frame = pd.read_csv(folder / f"regression/{name}.csv.gz")
    y = frame.pop("label").to_numpy(float)
    frame = frame.assign(**{name: pd.factorize(frame[name])[0] for name in frame.select_dtypes(exclude="number")})
    X, X_test, y, y_test = train_test_split(frame.to_numpy(np.float32), y, test_size=0.2, random_state=0)
    return np.ascontiguousarray(X), y, np.ascontiguousarray(X_test), y_test


def raw_splits(name, folder):
    """Frames as the files have them: a table's own split, or a quarter for testing, three times if it is small."""
    parts = [pd.read_csv(path) for path in sorted(folder.glob(f"*/{name}*.csv.gz"), reverse=True)]
    X = pd.concat(parts, ignore_index=True)
    has_classes, y = any(folder.glob(f"tabular/{name}*")), X.pop("label").to_numpy()
    y = np.unique(y, return_inverse=True)[1] if has_classes else y.astype(float)
    if len(parts) == 2:
        return [train_test_split(X, y, train_size=len(parts[0]), shuffle=False)]
    options = {"test_size": 0.25, "stratify": y if has_classes else None}
    return [train_test_split(X, y, random_state=seed, **options) for seed in range(3 if len(X) < 10_000 else 1)]
