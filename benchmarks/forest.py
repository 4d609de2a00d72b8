"""Time swhen.forest beside XGBoost, onnxruntime and tl2cgen, on one thread.

Needs the `benchmarks` extra. Exits with status 1 if the run-time model misses a bar.
"""

import argparse
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import onnxruntime
import tl2cgen
import treelite
import xgboost
from onnx import TensorProto, helper

from swhen.forest import Forest
from swhen.forest.model import LEAF, read_model

BATCH = 8192
REPEATS = 15


def synthetic(n_trees, depth, n_features, n_values, missing):
    """Fit a model whose last feature is an index, and return it with rows like its own."""
    random = np.random.default_rng(0)
    rows = random.normal(size=(BATCH, n_features)).astype(np.float32)
    rows[:, -1] = random.integers(n_values, size=BATCH)
    mixed = rows @ random.normal(size=(n_features, 2)) / n_features**0.5
    labels = mixed[:, 0] + np.sin(2 * mixed[:, 1]) + random.normal(scale=0.3, size=BATCH)
    rows[:, :-1][random.random((BATCH, n_features - 1)) < missing] = np.nan
    params = {"max_depth": depth, "eta": 0.1, "nthread": 1, "colsample_bynode": 0.3}
    return xgboost.train(params, xgboost.DMatrix(rows, labels), n_trees), rows


def given(path, n_values):
    """Load a model, and draw each feature from the thresholds that the model has for it."""
    model, random = read_model(path.read_bytes()), np.random.default_rng(0)
    features = np.concatenate([tree.feature for tree in model.trees])
    values = np.concatenate([tree.value for tree in model.trees])
    columns = [np.append(values[features == f], 0) for f in range(model.n_features)]
    rows = np.column_stack([random.choice(column, BATCH) for column in columns])
    rows[:, -1] = random.integers(n_values, size=BATCH)
    return xgboost.Booster({"nthread": 1}, model_file=path), rows.astype(np.float32)


def onnx_peer(booster):
    model = read_model(booster.save_raw("json"))
    feature, left, missing_right, value = (
        np.concatenate([getattr(tree, name) for tree in model.trees])
        for name in ("feature", "left", "missing_right", "value")
    )
    sizes = [len(tree.value) for tree in model.trees]
    trees = np.repeat(np.arange(len(sizes)), sizes)
    nodes = np.concatenate([np.arange(size) for size in sizes])
    leaves = feature == LEAF
    ensemble = helper.make_node(
        "TreeEnsembleRegressor",
        ["rows"],
        ["margins"],
        domain="ai.onnx.ml",
        n_targets=1,
        base_values=[float(model.base)],
        nodes_treeids=trees.tolist(),
        nodes_nodeids=nodes.tolist(),
        nodes_featureids=feature.clip(0).tolist(),
        nodes_modes=np.where(leaves, "LEAF", "BRANCH_LT").tolist(),
        nodes_values=value.tolist(),
        nodes_truenodeids=left.tolist(),
        nodes_falsenodeids=(left + ~leaves).tolist(),
        nodes_missing_value_tracks_true=(~missing_right & ~leaves).astype(int).tolist(),
        target_treeids=trees[leaves].tolist(),
        target_nodeids=nodes[leaves].tolist(),
        target_ids=[0] * leaves.sum(),
        target_weights=value[leaves].tolist(),
    )
    graph = helper.make_graph(
        [ensemble],
        "forest",
        [helper.make_tensor_value_info("rows", TensorProto.FLOAT, [None, model.n_features])],
        [helper.make_tensor_value_info("margins", TensorProto.FLOAT, [None, 1])],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    serialised = helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
    session = onnxruntime.InferenceSession(serialised, options)
    return lambda rows: session.run(None, {"rows": rows})[0]


def tl2cgen_peer(booster):
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "model.so")
        model = treelite.frontend.from_xgboost(booster)
        tl2cgen.export_lib(model, "gcc", library, params={"quantize": 1})
        predictor = tl2cgen.Predictor(library, nthread=1)
    return lambda rows: predictor.predict(tl2cgen.DMatrix(rows), pred_margin=True)


def race(title, calls, per):
    """Check that the calls agree, time them in turns, and return each one's best microseconds."""
    expected = calls["xgboost"]()
    for call in calls.values():
        np.testing.assert_allclose(call().ravel(), expected, rtol=1e-5, atol=0.002)
    loops = {name: 1 + int(0.002 / timeit.timeit(call, number=1)) for name, call in calls.items()}
    best = dict.fromkeys(calls, np.inf)
    for _ in range(REPEATS):
        for name, call in calls.items():
            seconds = timeit.timeit(call, number=loops[name]) / loops[name]
            best[name] = min(best[name], seconds * 1e6 / per)
    print(f"  {title:<21}", " | ".join(f"{name} {time:.3f}" for name, time in best.items()))
    return best


def measure(booster, rows, n_values, peers):
    """Return the times of one job and of a batch."""
    forest, portable = Forest.from_xgboost(booster), Forest.from_xgboost(booster, portable=True)
    values = np.arange(n_values, dtype=np.float32)
    print(f"{forest.n_trees} trees, {forest.n_features} features, {n_values} values; microseconds")
    engines = {
        "predict": forest.predict,
        "portable": portable.predict,
        "xgboost": lambda rows: booster.inplace_predict(rows, predict_type="margin"),
        **{name: make(booster) for name, make in peers.items()},
    }

    def predictions(rows):
        return {name: lambda engine=engine: engine(rows) for name, engine in engines.items()}

    def sweeps(count):
        jobs = rows[:count, :-1].copy()
        spelled_out = np.column_stack([jobs.repeat(n_values, 0), np.tile(values, count)])
        return {"sweep": lambda: forest.sweep(jobs, values), **predictions(spelled_out)}

    job = race("one job", sweeps(1), 1)
    race(f"{n_values} unrelated rows", predictions(rows[:n_values]), 1)
    batch = race("batch, per row", predictions(rows), BATCH)
    many = {name: call for name, call in sweeps(2048).items() if name in ("sweep", "xgboost")}
    race("2048 jobs, per job", many, 2048)
    return job, batch


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", type=Path, help="an XGBoost JSON model to time instead")
    parser.add_argument("--values", type=int, default=15, help="how many values to sweep it over")
    args = parser.parse_args()
    if args.model:
        measure(*given(args.model, args.values), args.values, {"onnxruntime": onnx_peer})
        return 0

    peers = {"onnxruntime": onnx_peer, "tl2cgen": tl2cgen_peer}
    job, batch = measure(*synthetic(128, 5, 12, 6, missing=0), 6, peers)
    fastest = min(batch[name] for name in ("xgboost", *peers))
    bars = [
        ("one job against onnxruntime", job["onnxruntime"] / job["sweep"], 12),
        ("one job against XGBoost", job["xgboost"] / job["sweep"], 150),
        ("batch against the fastest peer", fastest / batch["predict"], 6),
    ]
    for title, ratio, bar in bars:
        print(f"  {title}: {ratio:.1f} times (bar {bar})")
    measure(*synthetic(300, 7, 120, 15, missing=0.1), 15, {"onnxruntime": onnx_peer})
    return int(any(ratio < bar for _, ratio, bar in bars))


if __name__ == "__main__":
    sys.exit(main())
