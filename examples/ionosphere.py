"""One tree, bagging, a forest and boosting on the UCI ionosphere table, beside published errors.

The CSV needs a header, and the label last. Any other table works too, though the published errors do not apply.
"""

import numpy as np
from common import blaming, parser, read, save
from matplotlib.figure import Figure
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import fastboost as fb

# Ten-fold errors in %: lecture slides by Aarti Singh (CMU 10-701), MATLAB's documentation, and scikit-learn 1.9.1
STUDY = {
    "One tree, leaves of 1 or more": (fb.DecisionTreeClassifier(), "12.54", "10.83", "11.97"),
    "One tree, leaves of 2 or more": (fb.DecisionTreeClassifier(min_samples_leaf=2), "11.68", "", ""),
    "One tree, leaves of 10 or more": (fb.DecisionTreeClassifier(min_samples_leaf=10), "13.39", "", ""),
    "Bagging, 50 trees": (fb.BaggingClassifier(n_estimators=50), "", "", "7.69"),
    "Random forest, 100 trees": (fb.RandomForestClassifier(), "", "", "6.84"),
    "AdaBoost, 100 stumps": (fb.AdaBoostClassifier(n_estimators=100), "", "6.55", ""),
}


def study(X, y, folder):
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    print("| Ten-fold error, % | fastboost | Singh | MATLAB | scikit-learn |\n|---|---|---|---|---|")
    for name, (model, *published) in STUDY.items():
        error = np.mean(cross_val_predict(model.set_params(random_state=0), X, y, cv=folds) != y)
        print("|", " | ".join([name, f"{100 * error:.2f}", *published]), "|")

    figure = Figure(figsize=(11, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    fb.plots.error_curves(fb.diagnostics.error_curves(fb.AdaBoostClassifier(n_estimators=100), X, y), left)
    left.set_title("AdaBoost, with half of the rows held out")
    for kind in (fb.BaggingClassifier, fb.RandomForestClassifier, fb.AdaBoostClassifier):
        curves = fb.diagnostics.error_curves(kind(n_estimators=100, random_state=0), X, y, cv=folds)
        right.plot(range(1, curves.validation.shape[1] + 1), curves.validation.mean(axis=0), label=kind.__name__)
    right.set(title="Ten-fold error", xlabel="trees or stumps", ylabel="error")
    right.legend()
    save(figure, folder, "ionosphere")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("csv")
    options = arguments.parse_args()
    with blaming(options.csv):
        study(*read(options.csv), options.figures)
