"""Reading and editing the graph of an ONNX file."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from spkarchive.core.models.onnx import open_session

RUNTIME_DOMAIN = "com.microsoft"
"""Of the operators that only ONNX Runtime has."""


def attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    found = (helper.get_attribute_value(a) for a in node.attribute if a.name == name)
    return next(found, default)


class Graph:
    """Tensors are known by their names. A rewrite gives an existing name a new source with
    `replace`, and whatever then leads to no output is left out of the `file`."""

    def __init__(self, file: bytes) -> None:
        self._model = model = onnx.load_model_from_string(file)
        self.opset = next(o.version for o in model.opset_import if o.domain in ("", "ai.onnx"))
        if all(opset.domain != RUNTIME_DOMAIN for opset in model.opset_import):
            model.opset_import.append(helper.make_opsetid(RUNTIME_DOMAIN, 1))
        self.sources = {name: node for node in model.graph.node for name in node.output if name}
        self._stored = {tensor.name: tensor for tensor in model.graph.initializer}
        self.input = next(i for i in model.graph.input if i.name not in self._stored)
        self.outputs = [output.name for output in model.graph.output]
        self._names = (f"spkarchive/{number}" for number in count())

    def nodes(self, *types: str) -> list[NodeProto]:
        """Those of these types, or all, that lead to an output; each after those that it reads."""
        found = self._leading_to(self.outputs)
        return [node for node in found if node.op_type in types or not types]

    def readers(self) -> dict[str, list[NodeProto]]:
        found = defaultdict(list)
        for node in self.nodes():
            for name in _reads(node):
                found[name].append(node)
        return found

    def source(self, name: str, op_type: str) -> NodeProto | None:
        """The node that gives a tensor, if it is of that type."""
        node = self.sources.get(self.origin(name))
        return node if node and node.op_type == op_type else None

    def origin(self, name: str) -> str:
        """The tensor of which this one is only another name, or itself."""
        node = self.sources.get(name)
        return self.origin(node.input[0]) if node and node.op_type == "Identity" else name

    def value(self, name: str) -> np.ndarray | None:
        """Of a float32 constant."""
        name = self.origin(name)
        node = self.source(name, "Constant")
        tensor = attribute(node, "value") if node else self._stored.get(name)
        if tensor is None or tensor.data_type != onnx.TensorProto.FLOAT:
            return None
        return numpy_helper.to_array(tensor)

    def add(self, op_type: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        """The name of a new node's output, or a list of several. An input is a name or an array."""
        names = [next(self._names) for _ in range(outputs)]
        node = helper.make_node(op_type, [*map(self.name_of, inputs)], names, **attributes)
        self.sources.update(dict.fromkeys(names, node))
        return names if outputs > 1 else names[0]

    def add_like(self, node: NodeProto, op_type: str, *inputs: Any) -> str:
        """As `add`, with the attributes of `node`."""
        name = self.add(op_type, *inputs)
        self.sources[name].attribute.extend(node.attribute)
        return name

    def name_of(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        name = next(self._names)
        self._stored[name] = numpy_helper.from_array(np.asarray(value), name)
        return name

    def replace(self, name: str, new: str) -> None:
        self.sources[name] = helper.make_node("Identity", [new], [name])

    def probe(self, names: Iterable[str]) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
        """A function from an input to the values of these tensors, as the graph is now."""
        names = list(dict.fromkeys(names))
        run = open_session(self.file(names), optimized=False).run
        return lambda batch: dict(zip(names, run(names, {self.input.name: batch}), strict=True))

    def file(self, outputs: list[str] | None = None) -> bytes:
        old, outputs = self._model, outputs or self.outputs
        nodes = self._leading_to(outputs)
        read = {name for node in nodes for name in _reads(node)}
        new = onnx.ModelProto(
            ir_version=max(old.ir_version, 4),  # Before it, constants are listed as inputs.
            opset_import=old.opset_import,
            metadata_props=old.metadata_props,
            functions=old.functions,
        )
        new.graph.name = old.graph.name
        new.graph.node.extend(nodes)
        new.graph.initializer.extend(t for name, t in self._stored.items() if name in read)
        new.graph.sparse_initializer.extend(old.graph.sparse_initializer)
        new.graph.input.append(self.input)
        new.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        return new.SerializeToString()

    def _leading_to(self, outputs: list[str]) -> list[NodeProto]:
        """A depth-first search without recursion, since networks are thousands of nodes deep."""
        found, seen = [], set()
        pending = [(self.sources.get(name), False) for name in outputs]
        while pending:
            node, is_ready = pending.pop()
            if node and is_ready:
                found.append(node)
            elif node and id(node) not in seen:
                seen.add(id(node))
                pending.append((node, True))
                pending += [(self.sources.get(name), False) for name in _reads(node)]
        return found


def _reads(node: NodeProto) -> Iterator[str]:
    """Its inputs, and those of the nodes in its branches or its loop."""
    yield from node.input
    if node.op_type in ("If", "Loop", "Scan"):
        for inner in (a.g for a in node.attribute):
            yield from (output.name for output in inner.output)
            for each in inner.node:
                yield from _reads(each)
