"""Other libraries' boosters, set to do the same job as ours."""

BOOSTERS = {
    "scikit-learn HistGradientBoosting": "sklearn",
    "LightGBM": "lightgbm",
    "XGBoost": "xgboost",
    "CatBoost": "catboost",
}


def booster(name, rounds, depth, rate, threads):
    if name == "LightGBM":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(
            n_estimators=rounds, max_depth=depth, num_leaves=2**depth, learning_rate=rate, n_jobs=threads, verbose=-1
        )
    if name == "XGBoost":
        from xgboost import XGBClassifier

        return XGBClassifier(n_estimators=rounds, max_depth=depth, learning_rate=rate, n_jobs=threads)
    if name == "CatBoost":
        from catboost import CatBoostClassifier

        return CatBoostClassifier(rounds, rate, depth, thread_count=threads, verbose=0, allow_writing_files=False)
    from sklearn.ensemble import HistGradientBoostingClassifier

    return HistGradientBoostingClassifier(
        max_iter=rounds, max_depth=depth, max_leaf_nodes=None, learning_rate=rate, early_stopping=False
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
