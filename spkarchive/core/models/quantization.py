"""Rewrites that make a network's graph faster as it is loaded, mostly by 8-bit arithmetic.

Each leaves alone the nodes that it does not know. Weights have one scale for each output.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from onnx import NodeProto, TensorProto

from spkarchive.core.models.graph import RUNTIME_DOMAIN, Graph, attribute
from spkarchive.core.models.onnx import last_output, open_session, runtime_errors

WEIGHT_STEPS = 63
"""Either side of zero. With 127, sums overflow on processors without VNNI."""
MIN_COSINE = 0.99
"""Between the outputs of a rewritten graph and of its original, for each check."""
MIN_ROUNDED_WEIGHTS = 10_000
"""A smaller matrix product gains less than it costs to round its input."""
HEADROOM = 1.25
"""The range of an 8-bit image, as a multiple of its range in calibration."""

_POINTWISE = ("Relu", "Sigmoid", "Tanh")
_SWAP = [0, 2, 1]


def faster_segmentation(file: bytes, window: np.ndarray) -> bytes:
    """For inputs of the shape of `window`, in batches of any size."""
    graph = Graph(file)
    _round_lstms(graph)
    if graph.opset >= 13:  # Before it, Unsqueeze had another form.
        _resolve_mono_branch(graph, window)
        _convolve_as_images(graph)
    return graph.file()


def _resolve_mono_branch(graph: Graph, window: np.ndarray) -> None:
    """pyannote's first convolution is in a branch that asks for the number of channels."""
    for node in graph.nodes("If"):
        branch, condition = attribute(node, "then_branch"), node.input[0]
        equal = graph.source(condition, "Equal")
        size = equal and graph.source(equal.input[0], "Gather")
        if not (size and graph.source(size.input[0], "Shape")) or branch.initializer:
            continue
        if [inner.op_type for inner in branch.node] == ["Conv"] and len(node.output) == 1:
            is_taken = graph.probe([condition])
            if all(is_taken(window.repeat(batch, axis=0))[condition] for batch in (1, 2)):
                (inner,) = branch.node
                graph.replace(node.output[0], graph.add_like(inner, "Conv", *inner.input))


def _convolve_as_images(graph: Graph) -> None:
    """Give 1-D convolutions and pooling a height of 1, since the runtime's 2-D ones are faster."""
    images, height = dict[str, str](), np.array([2])
    for node in graph.nodes("Conv", "Abs", "MaxPool"):
        image = images.get(graph.origin(node.input[0]))
        sizes = {a.name: [1, *a.ints] for a in node.attribute if a.ints and a.name != "pads"}
        applies = image if node.op_type == "Abs" else len(sizes.get("kernel_shape", [])) == 2
        if not applies or len(node.output) > 1 or any(attribute(node, "pads", [])):
            continue
        rest = {a.name: attribute(node, a.name) for a in node.attribute if not a.ints}
        attributes: dict[str, Any] = rest | sizes
        weights = [graph.add("Unsqueeze", name, height) for name in node.input[1:2]]
        image = image or graph.add("Unsqueeze", node.input[0], height)
        image = graph.add(node.op_type, image, *weights, *node.input[2:], **attributes)
        graph.replace(node.output[0], flat := graph.add("Squeeze", image, height))
        images[flat] = image


def _round_lstms(graph: Graph) -> None:
    for lstm in graph.nodes("LSTM"):
        matrices = [m for m in map(graph.value, lstm.input[1:3]) if m is not None]
        if len(matrices) < 2 or attribute(lstm, "layout") is not None:
            continue
        lstm.op_type, lstm.domain = "DynamicQuantizeLSTM", RUNTIME_DOMAIN
        lstm.input.extend([""] * (8 - len(lstm.input)))
        for position, matrix in enumerate(matrices, 1):
            steps, scale = _rounded(matrix)  # (directions, units, inputs)
            lstm.input[position] = graph.name_of(steps.transpose(0, 2, 1))
            lstm.input.extend(map(graph.name_of, (scale, np.zeros(scale.shape, np.int8))))


def int8_session(file: bytes, calibration: np.ndarray, checks: Sequence[np.ndarray]) -> Any:
    """A session with 8-bit convolutions, or None unless it is like the original for all `checks`.

    `calibration` is a usual input. It gives tensors their ranges and means.
    """
    with suppress(ValueError), runtime_errors():
        rewritten, expected = _with_int8_convolutions(Graph(file), calibration, checks)
        session = open_session(rewritten)
        for batch, old in zip(checks, expected, strict=True):
            new = last_output(session, batch)
            if not np.vdot(new, old) >= MIN_COSINE * np.linalg.norm(new) * np.linalg.norm(old):
                return None
        return session
    return None


def _with_int8_convolutions(
    graph: Graph, calibration: np.ndarray, checks: Sequence[np.ndarray]
) -> tuple[bytes, list[np.ndarray]]:
    """The new file, and the original's last output for each check."""
    convolutions, gates = _convolutions(graph), _segment_gates(graph)
    images = _images(graph, convolutions)
    entries = {graph.sources[name].input[0] for name in images} - {*images.values()}
    ends = {
        name: (graph.add("ReduceMin", name), graph.add("ReduceMax", name))
        for name in sorted({*entries, *images.values()})
    }
    means = {n: graph.add("GlobalAveragePool", c.node.input[0]) for n, c in convolutions.items()}
    probe = graph.probe(
        [graph.outputs[-1], *means.values(), *(end for both in ends.values() for end in both)]
        + [name for gate in gates for name in (gate.context, gate.by_frame)]
    )
    found, expected = probe(calibration), [probe(batch)[graph.outputs[-1]] for batch in checks]
    del probe
    convolutions = {n: c._replace(mean=found[means[n]].ravel()) for n, c in convolutions.items()}
    ranges = {name: _scale_and_zero(found[low], found[high]) for name, (low, high) in ends.items()}
    _round_images(graph, images, convolutions, ranges)
    for gate in gates:
        old, new = found[gate.context], found[gate.by_frame]
        if old.shape == new.shape and np.allclose(old, new, 1e-3, 1e-4):
            _gate_by_segment(graph, gate)
    _put_channels_last(graph, convolutions)
    return graph.file(), expected


def _rounded(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """int8 (..., outputs, inputs), and the scale of each output."""
    largest = np.abs(weights).max(axis=-1)
    # The floor lets 32 bits hold the bias of an output whose weights are all but zero.
    scale = np.maximum(largest, 1e-4 * largest.max() + np.float32(1e-12)) / WEIGHT_STEPS
    return np.rint(weights / scale[..., None]).astype(np.int8), scale


class _Convolution(NamedTuple):
    node: NodeProto
    weights: np.ndarray
    """(outputs, inputs, *kernel)"""
    bias: np.ndarray
    mean: np.ndarray | None = None
    """Of each input channel, in calibration."""

    def rounded(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """int8 weights, their scales, and a bias that cancels the mean error of the rounding."""
        matrix = self.weights.reshape(len(self.weights), -1)
        steps, scale = _rounded(matrix)
        errors = (matrix - steps * scale[:, None]).reshape(*self.weights.shape[:2], -1).sum(axis=2)
        return steps.reshape(self.weights.shape), scale, self.bias + errors @ self.mean


def _convolutions(graph: Graph) -> dict[str, _Convolution]:
    """Those with stored weights, one group and stated padding, by their outputs."""
    found = {}
    for node in graph.nodes("Conv"):
        weights, has_bias = graph.value(node.input[1]), any(node.input[2:])
        if weights is None or attribute(node, "group", 1) != 1:
            continue
        bias = graph.value(node.input[2]) if has_bias else np.zeros(len(weights), np.float32)
        if bias is not None and attribute(node, "auto_pad", b"NOTSET") == b"NOTSET":
            found[node.output[0]] = _Convolution(node, weights, bias)
    return found


# Convolutions over frequency and time pass uint8 images to each other, with fixed ranges.


def _images(graph: Graph, convolutions: dict[str, _Convolution]) -> dict[str, str]:
    """For each 2-D convolution, and each sum of their results, its output after any ReLU.

    A convolution of one channel reads the filter banks, and stays exact.
    """
    readers, results = graph.readers(), dict[str, str]()
    for node in graph.nodes("Conv", "Add"):
        name = node.output[0]
        shape = convolutions[name].weights.shape if name in convolutions else ()
        is_sum = node.op_type == "Add" and {*node.input} <= {*results.values()}
        if is_sum or (len(shape) == 4 and shape[1] > 1):
            is_rectified = [reader.op_type for reader in readers[name]] == ["Relu"]
            results[name] = readers[name][0].output[0] if is_rectified else name
    return results


def _scale_and_zero(low: np.ndarray, high: np.ndarray) -> tuple[np.float32, np.uint8]:
    """A byte stands for (byte - zero) * scale. With a zero of 0, saturation is the ReLU."""
    least, most = min(low.item(), 0), max(high.item(), 1e-6)
    return np.float32(HEADROOM * (most - least) / 255), np.uint8(
        round(255 * least / (least - most))
    )


def _round_images(
    graph: Graph,
    images: dict[str, str],
    convolutions: dict[str, _Convolution],
    ranges: dict[str, tuple[np.float32, np.uint8]],
) -> None:
    rounded = {name: graph.add("QuantizeLinear", name, *ranges[name]) for name in ranges}
    for name, result in images.items():
        node = graph.sources[name]
        first = rounded[node.input[0]], *ranges[node.input[0]]
        if name in convolutions:
            steps, scale, bias = convolutions[name].rounded()
            offsets = np.rint(bias / (first[1] * scale)).clip(-(2**30), 2**30).astype(np.int32)
            weights = steps, scale, np.zeros(len(scale), np.int8)
            new = graph.add_like(node, "QLinearConv", *first, *weights, *ranges[result], offsets)
        else:
            second = rounded[node.input[1]], *ranges[node.input[1]]
            new = graph.add("QLinearAdd", *first, *second, *ranges[result], domain=RUNTIME_DOMAIN)
        rounded[result] = new
        graph.replace(result, graph.add("DequantizeLinear", new, *ranges[result]))


# CAM++ computes a gate for each frame from a context that is constant within a segment.


class _Gate(NamedTuple):
    context: str
    """(batch, channels, frames): the mean of all frames, plus that of each frame's segment."""
    by_segment: str
    """The same as one matrix product: (batch, channels, segments)."""
    segments: str
    """(frames,): the segment of each."""
    by_frame: str
    """`by_segment` for each frame. The gate is rewritten only if this equals `context`."""
    sigmoid: NodeProto
    """The last of the steps from each frame of the context, by itself, to its gate."""


def _segment_gates(graph: Graph) -> list[_Gate]:
    readers, gates, pooling = graph.readers(), [], None
    for add in graph.nodes("Add"):
        mean, name = graph.source(add.input[0], "ReduceMean"), add.input[1]
        for op_type in ("Slice", "Reshape", "Expand", "Unsqueeze", "AveragePool"):
            pool = graph.source(name, op_type)
            name = pool.input[0] if pool else ""
        last = add
        while len(after := readers[last.output[0]]) == 1 and _is_pointwise(after[0]):
            last = after[0]
        if not (mean and pool and last.op_type == "Sigmoid"):
            continue
        matrix, segments = pooling = pooling or _pooling(graph, mean.input[0], pool)
        by_segment = _swapped(graph, graph.add("MatMul", matrix, _swapped(graph, mean.input[0])))
        by_frame = _by_frame(graph, by_segment, segments)
        gates.append(_Gate(add.output[0], by_segment, segments, by_frame, last))
    return gates


def _is_pointwise(node: NodeProto) -> bool:
    sizes = attribute(node, "kernel_shape"), attribute(node, "strides", [1])
    is_product = node.op_type == "Conv" and sizes == ([1], [1])
    return node.op_type in _POINTWISE or (is_product and not any(attribute(node, "pads", [])))


def _pooling(graph: Graph, frames: str, pool: NodeProto) -> tuple[str, str]:
    """The (1, segments, frames) matrix of a context, by pooling the identity, and `segments`."""
    count = graph.add("Gather", graph.add("Shape", frames), np.int64(2))
    times = graph.add("Range", np.int64(0), count, np.int64(1))
    is_same = graph.add("Equal", graph.add("Reshape", times, np.array([1, -1, 1])), times)
    identity = graph.add("Cast", is_same, to=TensorProto.FLOAT)
    means = graph.add_like(pool, "AveragePool", identity), graph.add("GlobalAveragePool", identity)
    segments = graph.add("Div", times, np.int64(attribute(pool, "kernel_shape")[0]))
    return _swapped(graph, graph.add("Add", *means)), segments


def _by_frame(graph: Graph, by_segment: str, segments: str) -> str:
    return _swapped(graph, graph.add("Gather", _swapped(graph, by_segment), segments, axis=1))


def _gate_by_segment(graph: Graph, gate: _Gate) -> None:
    graph.replace(gate.context, gate.by_segment)
    by_segment = graph.add("Sigmoid", *gate.sigmoid.input)
    graph.replace(gate.sigmoid.output[0], _by_frame(graph, by_segment, gate.segments))


# Convolutions over time become matrix products on (batch, frames, channels). Their inputs are
# rounded to the range that they have in each run.


def _before_swap(graph: Graph, name: str) -> str:
    swap = graph.source(name, "Transpose")
    return swap.input[0] if swap and attribute(swap, "perm") == _SWAP else ""


def _swapped(graph: Graph, name: str) -> str:
    """With channels and frames exchanged. Two exchanges in a row cancel."""
    return _before_swap(graph, name) or graph.add("Transpose", name, perm=_SWAP)


def _put_channels_last(graph: Graph, convolutions: dict[str, _Convolution]) -> None:
    """Do so for each 1-D convolution, and for the simple nodes that read only such tensors."""
    for node in graph.nodes():
        name, inputs = node.output[0], [_before_swap(graph, name) for name in node.input]
        if node.op_type == "Conv" and name in convolutions and convolutions[name].weights.ndim == 3:
            new = _product(graph, _swapped(graph, node.input[0]), convolutions[name])
        elif node.op_type in (*_POINTWISE, "Add", "Mul") and all(inputs):
            new = graph.add(node.op_type, *inputs)
        elif node.op_type == "Concat" and attribute(node, "axis") == 1 and all(inputs):
            new = graph.add("Concat", *inputs, axis=2)
        elif node.op_type == "BatchNormalization" and inputs[0] and (line := _line(graph, node)):
            new = graph.add("Add", graph.add("Mul", inputs[0], line[0]), line[1])
        else:
            continue
        graph.replace(name, _swapped(graph, new))


def _line(graph: Graph, norm: NodeProto) -> tuple[np.ndarray, np.ndarray] | None:
    """The slope and offset of each channel in a batch normalisation."""
    stored = [value for value in map(graph.value, norm.input[1:]) if value is not None]
    if len(stored) != 4 or len(norm.output) != 1:
        return None
    gain, offset, mean, variance = stored
    slope = gain / np.sqrt(variance + np.float32(attribute(norm, "epsilon", 1e-5)))
    return slope, offset - mean * slope


def _product(graph: Graph, frames: str, convolution: _Convolution) -> str:
    node, weights = convolution.node, convolution.weights
    if _is_pointwise(node) and weights.size < MIN_ROUNDED_WEIGHTS:
        return graph.add("Add", graph.add("MatMul", frames, weights[:, :, 0].T), convolution.bias)
    steps, scale, bias = convolution.rounded()
    matrix, taps = steps.transpose(2, 1, 0).reshape(-1, len(steps)), weights.shape[2]
    rounded, step, zero = graph.add("DynamicQuantizeLinear", frames, outputs=3)
    if not _is_pointwise(node):
        (dilation,) = attribute(node, "dilations", [1])
        before, after = attribute(node, "pads", [0, 0])
        padded = graph.add("Pad", rounded, np.array([0, before, 0, 0, after, 0]), zero)
        along = np.array([1]), np.array(attribute(node, "strides", [1]))
        bounds = [([tap * dilation], [(tap + 1 - taps) * dilation or 2**62]) for tap in range(taps)]
        shifted = [graph.add("Slice", padded, *both, *along) for both in bounds]
        rounded = graph.add("Concat", *shifted, axis=2)
    inputs = rounded, matrix, step, scale, zero, "", bias
    return graph.add("MatMulIntegerToFloat", *inputs, domain=RUNTIME_DOMAIN)
