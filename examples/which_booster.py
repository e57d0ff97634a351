"""Every booster's test error on clean data, with a fifth of the training labels flipped, and with a rare class."""

import time

import numpy as np
from common import parser, save
from matplotlib.figure import Figure
from sklearn.datasets import load_breast_cancer, make_hastie_10_2
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import train_test_split

import fastboost as fb

NAMED = "AdaBoost RealAdaBoost GentleBoost LogitBoost CGBoost MadaBoost BrownBoost RobustBoost LPBoost TotalBoost"
CELLS = {
    f"{optimizer}, {output}": fb.AnyBoostClassifier("exponential", optimizer, output)
    for optimizer in fb.optimizers.names()
    for output in ("discrete", "real")
}
MODELS = {
    **CELLS,
    **{name: getattr(fb, f"{name}Classifier")() for name in [*NAMED.split(), "RUSBoost", "DoomII", "ArcX4"]},
    "AdaBoost, learning_rate=0.1": fb.AdaBoostClassifier(learning_rate=0.1),
    "AdaBoost, balanced, rate 0.1": fb.AdaBoostClassifier(learning_rate=0.1, class_weight="balanced"),
    "AdaBoost, SVM-stumps": fb.AdaBoostClassifier(criterion="svm"),
    "sigmoid, newton, real": fb.AnyBoostClassifier("sigmoid", "newton", "real"),
}


def problems(seed):
    rng = np.random.default_rng(seed)
    spheres, uniform = make_hastie_10_2(12_000, random_state=seed), rng.random((12_000, 20))
    linear = uniform, uniform[:, :5].sum(axis=1) > 2.5
    tables = {"Spheres": (spheres, 2000), "Plane": (linear, 2000), "Cancer": (load_breast_cancer(return_X_y=True), 398)}
    splits = {
        n: train_test_split(X, y > 0, train_size=size, stratify=y, random_state=seed)
        for n, ((X, y), size) in tables.items()
    }
    yield from splits.items()
    for name, (X, X_test, y, y_test) in splits.items():
        yield f"{name}, noisy", (X, X_test, y ^ (rng.permutation(len(y)) < 0.2 * len(y)), y_test)
    X, X_test, y, y_test = splits["Plane"]
    kept = ~y | (np.cumsum(y) <= 50)
    yield "Plane, rare", (X[kept], X_test, y[kept], y_test)


def measure(model, X, X_test, y, y_test, balanced):
    start = time.perf_counter()
    model.fit(X, y)
    seconds, predicted = time.perf_counter() - start, model.predict(X_test)
    return 100 * (1 - balanced_accuracy_score(y_test, predicted) if balanced else np.mean(predicted != y_test)), seconds


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, default=5)
    arguments.add_argument("--rounds", type=int, default=400)
    options = arguments.parse_args()
    runs = [dict(problems(seed)) for seed in range(options.seeds)]
    print(f"| Test error, % | {' | '.join(runs[0])} | Fit, ms |\n{'|---' * (len(runs[0]) + 2)}|")
    errors = []
    for name, model in MODELS.items():
        model.set_params(n_estimators=options.rounds, random_state=0)
        table = np.mean([[measure(model, *data, "rare" in n) for n, data in run.items()] for run in runs], axis=0)
        errors.append(table[:, 0])
        print(
            f"| {name} | {' | '.join(f'{error:.1f}' for error in errors[-1])} | {1000 * table[0, 1]:.0f} |", flush=True
        )

    figure = Figure(figsize=(11, 6), layout="constrained")
    for column, (ax, name) in enumerate(zip(figure.subplots(1, 3, sharey=True), runs[0])):
        ax.plot(np.array(errors)[::-1, [column, column + 3]], list(MODELS)[::-1], "o", label=["clean", "20% flipped"])
        ax.set(title=name, xlabel="test error, %", xlim=(0, None))
        ax.grid(axis="y", alpha=0.3)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    save(figure, options.figures, "which_booster")
