"""Int8 LSTMs, which ONNX Runtime runs twice as fast. A graph is rewritten as it is loaded."""

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, helper, numpy_helper

WEIGHT_STEPS = 63
"""Either side of zero. With 127, sums overflow on processors without VNNI."""

_RUNTIME_DOMAIN = "com.microsoft"


def with_int8_lstms(file: bytes) -> bytes:
    model = onnx.load_model_from_string(file)
    if all(opset.domain != _RUNTIME_DOMAIN for opset in model.opset_import):
        model.opset_import.append(helper.make_opsetid(_RUNTIME_DOMAIN, 1))
    for node in model.graph.node:
        if node.op_type == "LSTM":
            _quantize(node, model.graph)
    return model.SerializeToString()


def _quantize(lstm: NodeProto, graph: GraphProto) -> None:
    """Round the weights, with one scale for each unit of each gate, if they are float32."""
    stored = {t.name: t for t in graph.initializer if t.data_type == onnx.TensorProto.FLOAT}
    if not stored.keys() >= {*lstm.input[1:3]} or any(a.name == "layout" for a in lstm.attribute):
        return

    def constant(values: np.ndarray) -> str:
        name = f"int8/{len(graph.initializer)}"
        graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    lstm.op_type, lstm.domain = "DynamicQuantizeLSTM", _RUNTIME_DOMAIN
    lstm.input.extend([""] * (8 - len(lstm.input)))
    for position in (1, 2):
        matrix = numpy_helper.to_array(stored[lstm.input[position]])  # (directions, units, inputs)
        scale = np.abs(matrix).max(axis=2) / np.float32(WEIGHT_STEPS) + np.float32(1e-12)
        rounded = np.rint(matrix / scale[..., None]).astype(np.int8)
        lstm.input[position] = constant(rounded.transpose(0, 2, 1))
        lstm.input.extend([constant(scale), constant(np.zeros(scale.shape, np.int8))])
