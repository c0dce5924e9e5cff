"""A stand-in for a speaker embedding network, with the same input as CAM++."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def write_network(path, seed=0, filters=80, size=64, frames="frames", axis=1, **metadata):
    """Embeds how the shape of a voice's spectrum varies: the centred energies of random filters.

    With a number of `frames`, or with the `axis` 2, it is a network that must be refused.
    """
    rng = np.random.default_rng(seed)
    weights = np.diff(
        rng.standard_normal((filters + 1, size)) * np.hanning(filters + 1)[:, None], axis=0
    )
    weights = (weights / np.linalg.norm(weights, axis=0)).astype(np.float32)
    nodes = [
        helper.make_node("MatMul", ["x", "weights"], ["filtered"]),
        helper.make_node("ReduceL2", ["filtered"], ["energy"], axes=[axis], keepdims=0),
        helper.make_node("ReduceMean", ["energy"], ["mean"], axes=[1]),
        helper.make_node("Sub", ["energy", "mean"], ["embedding"]),
    ]
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", frames, filters])],
        [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, ["batch", None])],
        [numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path
