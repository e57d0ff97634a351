"""The benchmarks' data: synthetic shapes such as "100000x50", and CSV files whose last column is the label."""

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split


def is_available(name, folder):
    if name[0].isdigit() or (folder and list(folder.glob(f"tabular/{name}*.csv.gz"))):
        return True
    print(f"\nskipping {name}: --data names no folder with tabular/{name}*.csv.gz")
    return False


def load(name, folder):
    """Training and test rows as float32, with categories one-hot encoded, so that every library gets the same."""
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
    parts = [pd.read_csv(path) for path in sorted(folder.glob(f"tabular/{name}*.csv.gz"), reverse=True)]
    frame = pd.concat(parts)
    y = np.unique(frame.pop("label"), return_inverse=True)[1]
    X = np.ascontiguousarray(pd.get_dummies(frame).to_numpy(np.float32))
    if len(parts) == 2:  # NAME-train and NAME-test
        return X[: len(parts[0])], y[: len(parts[0])], X[len(parts[0]) :], y[len(parts[0]) :]
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
    return X, y, X_test, y_test
