"""Other libraries' boosters, set to do the same job as ours."""

import importlib

HISTOGRAM = {
    "hessboost": "hessboost",
    "LightGBM": "lightgbm",
    "LightGBM, quantized": "lightgbm",
    "XGBoost": "xgboost",
    "scikit-learn HistGradientBoosting": "sklearn",
}
BOOSTERS = HISTOGRAM | {"CatBoost": "catboost"}


def load(module, name):
    """Each peer is imported only in the process that times it."""
    return getattr(importlib.import_module(module), name)


def booster(name, rounds, depth, rate, threads, leaves=None, task="Classifier"):
    """Its trees are limited by `depth`, or if that is None, by `leaves`."""
    shared = {"n_estimators": rounds, "learning_rate": rate, "n_jobs": threads}
    if name.startswith("LightGBM"):
        quantized = {"use_quantized_grad": True, "num_grad_quant_bins": 16} if "quantized" in name else {}
        return load("lightgbm", f"LGBM{task}")(
            max_depth=depth or -1, num_leaves=leaves or 2**depth, verbose=-1, **shared, **quantized
        )
    shared |= {"max_depth": depth} if depth else {"max_depth": 0, "max_leaves": leaves, "grow_policy": "lossguide"}
    if name == "XGBoost":
        return load("xgboost", f"XGB{task}")(enable_categorical=True, **shared)
    if name == "hessboost":
        return load("hessboost.sklearn", f"Hessboost{task}")(**shared)
    if name == "CatBoost":
        return load("catboost", f"CatBoost{task}")(
            rounds, rate, depth, thread_count=threads, verbose=0, allow_writing_files=False
        )
    return load("sklearn.ensemble", f"HistGradientBoosting{task}")(
        max_iter=rounds, max_depth=depth, max_leaf_nodes=leaves, learning_rate=rate, early_stopping=False
    )


def onnx_predict(model, n_features, threads):
    """The `predict` of a fitted XGBoost model or scikit-learn forest, run by onnxruntime."""
    import onnxmltools
    import onnxruntime
    from onnxmltools.convert.common.data_types import FloatTensorType

    if type(model).__name__ == "XGBClassifier":
        graph = onnxmltools.convert_xgboost(model, initial_types=[("X", FloatTensorType([None, n_features]))])
    else:
        import numpy as np
        import skl2onnx

        graph = skl2onnx.to_onnx(model, np.zeros((1, n_features), np.float32), options={"zipmap": False})
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    label = [session.get_outputs()[0].name]
    return lambda X: session.run(label, {"X": X})[0]
