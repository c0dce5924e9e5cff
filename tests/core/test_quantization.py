"""Rewritten graphs against the files that they were made from."""

import numpy as np
import onnx.parser
import pytest
from onnx import numpy_helper

from spkarchive.core.models.embedding import EmbeddingNetwork
from spkarchive.core.models.graph import Graph
from spkarchive.core.models.onnx import last_output, open_session
from spkarchive.core.models.quantization import (
    _with_int8_convolutions,
    faster_segmentation,
    int8_session,
)

LIKE_CAMPP = """
<ir_version: 8, opset_import: ["": 13]>
small (float[batch, frames, 80] x) => (float[batch, 32] y)
<int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] three = {3},
 int64[3] rows = {0, 160, -1}, int64[3] flat = {0, 0, -1},
 int64[4] repeated = {1, 1, 1, 20}, int64[4] tiled = {1, 1, 20, 1}, float huge = {1000}> {
    turned = Transpose<perm = [0, 2, 1]>(x)
    image = Unsqueeze(turned, one)
    a = Conv<pads = [1, 1, 1, 1], strides = [2, 1]>(image, first)
    b = Relu(a)
    c = Conv<pads = [1, 1, 1, 1], strides = [2, 1]>(b, second, bias8)
    shortcut = Conv<strides = [2, 1]>(b, third)
    d = Add(c, shortcut)
    e = Relu(d)
    f = Reshape(e, rows)
    g = Conv<kernel_shape = [5], pads = [2, 1], strides = [2]>(f, wide, bias128)
    h = BatchNormalization(g, gain, bias128, centre, variance)
    i = Relu(h)
    j = Conv<kernel_shape = [1]>(i, square)
    local = Conv<kernel_shape = [3], pads = [2, 2], dilations = [2]>(j, narrow)
    mean = ReduceMean<axes = [-1]>(j)
    pooled = AveragePool<kernel_shape = [20], strides = [20], ceil_mode = 1>(j)
    column = Unsqueeze(pooled, three)
    spread = Expand(column, repeated)
    long = Reshape(spread, flat)
    shape = Shape(j)
    count = Gather(shape, two)
    cut = Slice(long, zero, count, two)
    context = Add(mean, cut)
    k = Conv<kernel_shape = [1]>(context, gating)
    gate = Sigmoid(k)
    gated = Mul(local, gate)
    both = Concat<axis = 1>(gated, local)
    y = ReduceL2<axes = [2], keepdims = 0>(both)
}
"""
SHAPES = {
    **{"first": (8, 1, 3, 3), "second": (8, 8, 3, 3), "third": (8, 8, 1, 1), "bias8": (8,)},
    **{"wide": (128, 160, 5), "square": (128, 128, 1), "narrow": (16, 128, 3)},
    **{"gating": (16, 128, 1), "gain": (128,), "bias128": (128,), "centre": (128,)},
}


def network_file(*changes: tuple[str, str]) -> bytes:
    text = LIKE_CAMPP
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    model, rng = onnx.parser.parse_model(text), np.random.default_rng(0)
    weights = {n: rng.normal(0, np.prod(s[1:]) ** -0.5, s) for n, s in SHAPES.items()}
    weights["variance"] = rng.uniform(0.5, 2, 128)
    weights["second"][0], weights["bias8"][0] = 0, 3  # An output that training has switched off.
    model.graph.initializer.extend(
        numpy_helper.from_array(values.astype(np.float32), name) for name, values in weights.items()
    )
    return model.SerializeToString()


def banks(frames: int) -> np.ndarray:
    """Their level drifts, so that segments differ."""
    noise = np.random.default_rng(frames).standard_normal((1, frames, 80))
    return (noise * (1.1 + np.sin(np.arange(frames) / 25))[:, None]).astype(np.float32)


EVERY_FRAME = (
    ("float[batch, 32] y", "float[batch, 32, n] y"),
    ("ReduceL2<axes = [2], keepdims = 0>", "Identity"),
)
TILED = (("pooled, three", "pooled, two"), ("column, repeated", "column, tiled"))
SELF_PADDED = (("Conv<kernel_shape = [1]>(i, square)", 'Conv<auto_pad = "VALID">(i, square)'),)


@pytest.mark.parametrize(
    ("changes", "left"),
    [((), {"Conv": 1}), (TILED, {"Conv": 1, "Expand": 1}), (SELF_PADDED, {"Conv": 2})],
)
def test_each_frame_is_as_before_and_only_known_nodes_are_rewritten(changes, left):
    file = network_file(*EVERY_FRAME, *changes)
    rewritten, _ = _with_int8_convolutions(Graph(file), banks(650), [])
    kinds = [node.op_type for node in Graph(rewritten).nodes("Conv", "Expand")]
    assert {kind: kinds.count(kind) for kind in kinds} == left
    sessions = open_session(file), open_session(rewritten)
    for frames in (48, 81, 200, 307):
        old, new = (last_output(session, banks(frames)) for session in sessions)
        assert np.linalg.norm(new - old) < 0.06 * np.linalg.norm(old)


def test_a_network_that_rounding_would_change_runs_as_it_is():
    assert int8_session(network_file(), banks(650), [banks(100)])
    file = network_file(("gate = Sigmoid(k)", "m = Mul(k, huge) gate = Sin(m)"), *EVERY_FRAME)
    assert int8_session(file, banks(650), [banks(100)]) is None
    network = EmbeddingNetwork(np.frombuffer(file, np.uint8))
    assert np.array_equal(network.run(banks(90)), last_output(open_session(file), banks(90)))


def test_a_graph_that_cannot_be_rewritten_gives_no_session():
    assert int8_session(b"no graph", banks(650), [banks(100)]) is None


LIKE_SINCNET = """
<ir_version: 8, opset_import: ["": 17]>
small (float[batch, 1, samples] x) => (float[batch, 2, frames] y)
<int64 axis = {AXIS}, int64 one = {1}, float[2, 1, 3] w = {1, -2, 3, 0.5, 4, -1},
 float[2, 2, 1] v = {1, 2, -3, 4}, float[2] bias = {1, -1}> {
    shape = Shape(x)
    size = Gather(shape, axis)
    is_one = Equal(size, one)
    a = If(is_one) <
        then_branch = yes () => (p) { p = Conv<kernel_shape = [3], strides = [2]>(x, w) },
        else_branch = no () => (q) { q = Conv<kernel_shape = [3], strides = [2]>(x, w, bias) }>
    b = Abs(a)
    c = MaxPool<kernel_shape = [3], strides = [3], ceil_mode = 1>(b)
    d = Conv<kernel_shape = [1], pads = [1, 0]>(c, v)
    y = Conv<kernel_shape = [1]>(d, v, bias)
}
"""


@pytest.mark.parametrize(("axis", "branches"), [(1, 0), (0, 1)])
def test_convolutions_of_height_one_give_the_same_and_a_branch_on_the_batch_stays(axis, branches):
    file = onnx.parser.parse_model(LIKE_SINCNET.replace("AXIS", str(axis))).SerializeToString()
    batch = np.random.default_rng(0).standard_normal((3, 1, 100), np.float32)
    rewritten = faster_segmentation(file, batch[:1])
    assert len(Graph(rewritten).nodes("If")) == branches and Graph(rewritten).nodes("Squeeze")
    old, new = (last_output(open_session(each), batch) for each in (file, rewritten))
    assert new == pytest.approx(old, abs=1e-3)
