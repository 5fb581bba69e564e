"""Times our MHSA-LSTM beside ONNX Runtime on one core, after checking that both compute the same.

The network has the paper's size: 200 steps of 25 dense inputs, an LSTM of 128, 4 heads, a dense layer of 50.
Weights and inputs are random. Each figure is the fastest pass over 64 windows, in alternating rounds.
"""

import json
import logging
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic
from safetensors.numpy import save_file

from bench.measure import ROOT, Timing, one_core

STEPS, INPUTS, UNITS, HEADS, DENSE, WINDOWS = 200, 25, 128, 4, 50, 64
PART = UNITS // HEADS
ROUNDS, SECONDS = 3, 0.25
OUR_BATCHES, PEER_BATCHES = (8,), (8, 32, 64)

Array = NDArray[np.float32]
# Given a batch size: the seconds for each window, and each window's probabilities.
Contender = Callable[[int], tuple[float, Array]]


def parameters() -> dict[str, Array]:
    """Named as in a model file. The prior is flat, so the peer's graph can leave it out."""
    random = np.random.default_rng(1)
    layers = {"input": (INPUTS, 4 * UNITS), "lstm": (UNITS, 4 * UNITS), "dense": (UNITS, DENSE), "output": (DENSE, 2)}
    layers |= dict.fromkeys(("query", "key", "value", "mix"), (UNITS, UNITS))
    arrays = {f"{name}.weight": random.normal(0, shape[0] ** -0.5, shape) for name, shape in layers.items()}
    for name in ("lstm", "query", "mix", "dense", "output"):
        arrays[f"{name}.bias"] = random.normal(0, 0.1, layers[name][1])
    arrays |= {"embedding": np.eye(INPUTS), "prior": np.ones(INPUTS), "gain.weight": np.zeros((INPUTS, UNITS))}
    arrays |= {"norm.gamma": np.ones(UNITS), "norm.beta": np.zeros(UNITS)}
    arrays["windows"] = random.random((WINDOWS, STEPS, INPUTS))
    return {name: array.astype(np.float32) for name, array in arrays.items()}


def onnx_model(arrays: dict[str, Array], folded: bool) -> onnx.ModelProto:
    """Stock attention projects every step. Folded attention projects only the query and the sums, as we do."""
    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []

    def constant(value: Array | list[int] | int) -> str:
        array = np.ascontiguousarray(value) if isinstance(value, np.ndarray) else np.array(value, np.int64)
        constants.append(numpy_helper.from_array(array, f"constant{len(constants)}"))
        return str(constants[-1].name)

    def node(operator: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(operator, inputs, [f"node{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    def dense(name: str, source: str) -> str:
        product = node("MatMul", source, constant(arrays[f"{name}.weight"]))
        return node("Add", product, constant(arrays[f"{name}.bias"])) if f"{name}.bias" in arrays else product

    def arrange(source: str, shape: list[int], order: list[int]) -> str:
        return node("Transpose", node("Reshape", source, constant(shape)), perm=order)

    def gates(name: str) -> Array:
        i, f, g, o = np.split(arrays[name].T, 4)
        return np.concatenate([i, o, f, g])[None]

    bias = np.concatenate([gates("lstm.bias"), np.zeros((1, 4 * UNITS), np.float32)], axis=1)
    weights = constant(gates("input.weight")), constant(gates("lstm.weight")), constant(bias)
    lstm = node("LSTM", node("Transpose", "windows", perm=[1, 0, 2]), *weights, hidden_size=UNITS)
    outputs = arrange(lstm, [STEPS, -1, UNITS], [1, 0, 2])
    last = node("Gather", outputs, constant(STEPS - 1), axis=1)
    query = node("Mul", dense("query", last), constant(np.array([PART**-0.5], np.float32)))
    if folded:
        key, value = (arrays[f"{name}.weight"].reshape(UNITS, HEADS, PART) for name in ("key", "value"))
        directions = node("MatMul", arrange(query, [-1, HEADS, PART], [1, 0, 2]), constant(key.transpose(1, 2, 0)))
        scores = node("MatMul", outputs, node("Transpose", directions, perm=[1, 2, 0]))
        shares = node("Softmax", node("Transpose", scores, perm=[0, 2, 1]), axis=-1)
        sums = node("Transpose", node("MatMul", shares, outputs), perm=[1, 0, 2])
        heads = node("Transpose", node("MatMul", sums, constant(value.transpose(1, 0, 2))), perm=[1, 0, 2])
    else:
        keys = arrange(dense("key", outputs), [-1, STEPS, HEADS, PART], [0, 2, 3, 1])
        values = arrange(dense("value", outputs), [-1, STEPS, HEADS, PART], [0, 2, 1, 3])
        scores = node("MatMul", node("Reshape", query, constant([-1, HEADS, 1, PART])), keys)
        heads = node("MatMul", node("Softmax", scores, axis=-1), values)
    summary = node("Add", last, dense("mix", node("Reshape", heads, constant([-1, UNITS]))))
    summary = node("LayerNormalization", summary, constant(arrays["norm.gamma"]), constant(arrays["norm.beta"]))
    answer = node("Softmax", dense("output", node("Relu", dense("dense", summary))), axis=-1)
    graph = helper.make_graph(
        nodes,
        "mhsa-lstm",
        [helper.make_tensor_value_info("windows", TensorProto.FLOAT, ["batch", STEPS, INPUTS])],
        [helper.make_tensor_value_info(answer, TensorProto.FLOAT, ["batch", 2])],
        constants,
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


def run_peer(model: Path, windows: Array, batch: int) -> tuple[float, Array]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    feeds = [{"windows": part} for part in np.split(windows, WINDOWS // batch)]
    answers = np.concatenate([session.run(None, feed)[0] for feed in feeds])
    fastest, end = float("inf"), time.perf_counter() + SECONDS
    while (start := time.perf_counter()) < end:
        for feed in feeds:
            session.run(None, feed)
        fastest = min(fastest, time.perf_counter() - start)
    return fastest / WINDOWS, answers


def run_ours(program: Path, file: Path, precision: str, batch: int) -> tuple[float, Array]:
    result = json.loads(subprocess.check_output([program, file, precision, str(batch), str(SECONDS)]))
    return result["seconds"], np.array(result["probabilities"], np.float32)


def build() -> Path:
    if given := os.environ.get("FORESTALL_NETWORK_BIN"):
        return Path(given)
    command = ["cargo", "build", "--release", "--example", "network", "--message-format", "json"]
    messages = subprocess.check_output(command, cwd=ROOT).splitlines()
    return Path(next(filter(None, (json.loads(line).get("executable") for line in messages))))


def contenders(program: Path, folder: Path) -> dict[str, Contender]:
    arrays = parameters()
    ours, stock, folded = (folder / name for name in ("network.safetensors", "stock.onnx", "folded.onnx"))
    save_file(arrays, ours, {"forestall_format": "1"})
    onnx.save(onnx_model(arrays, folded=False), stock)
    logging.disable(logging.WARNING)
    quantize_dynamic(onnx_model(arrays, folded=True), folded, weight_type=QuantType.QInt8)
    return {
        "ONNX Runtime f32, stock": partial(run_peer, stock, arrays["windows"]),
        "ONNX Runtime int8, folded": partial(run_peer, folded, arrays["windows"]),
        "Forestall f32": partial(run_ours, program, ours, "f32"),
        "Forestall int8": partial(run_ours, program, ours, "int8"),
    }


def timings(scratch: Path) -> Iterator[Timing]:
    runs = contenders(build(), scratch)
    single: dict[str, float] = {}
    batched: dict[str, float] = {}
    with one_core():
        _, reference = runs["ONNX Runtime f32, stock"](1)
        for name, run in [*runs.items()] * ROUNDS:
            for batch in (1, *(OUR_BATCHES if name.startswith("Forestall") else PEER_BATCHES)):
                seconds, answers = run(batch)
                times = single if batch == 1 else batched
                times[name] = min(seconds, times.get(name, seconds))
                error = float(np.abs(answers - reference).max())
                if error > (0.05 if "int8" in name else 1e-4):
                    raise SystemExit(f"{name} is off by {error}: it does not compute the same network")
    for peer, ours in zip(list(runs)[:2], list(runs)[2:], strict=True):
        for name, times in [("One window", single), ("A window of a batch", batched)]:
            yield Timing(f"network, {ours.split()[1]}", "library", name, times[ours], None, peer, times[peer])
