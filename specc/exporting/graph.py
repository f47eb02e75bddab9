"""The nodes that some named vectors need, and their form as bytes."""

import base64
import json
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from specc.exporting.vector import Vector, array_key

NARROW_TYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "f4")


class Graph:
    """Named outputs, and each node that they need: once, and after its inputs."""

    def __init__(self, outputs: Mapping[str, Vector]) -> None:
        self.outputs = dict(outputs)
        self.nodes = _in_order(self.outputs.values())

    @property
    def columns(self) -> list[str]:
        """The input columns that it reads."""
        read = (node.settings["name"] for node in self.nodes if node.operation in ("number", "category"))
        return list(dict.fromkeys(read))

    @property
    def holds(self) -> list[str]:
        """Each reason why it contains training rows."""
        return list(dict.fromkeys(node.holds for node in self.nodes if node.holds))

    def packed(self) -> str:
        """What `loadModel` of `model.js` reads.

        It is base64 of a zlib stream of: the header's length in four bytes, the header as JSON, and the
        arrays. All is little-endian.
        """
        places = {node.key: place for place, node in enumerate(self.nodes)}
        arrays: dict[bytes, tuple[int, np.ndarray]] = {}
        nodes = []
        for node in self.nodes:
            settings: dict[str, Any] = {}
            stored = {}
            for name, value in node.settings.items():
                if isinstance(value, np.ndarray):
                    stored[name] = arrays.setdefault(array_key(value), (len(arrays), value))[0]
                else:
                    settings[name] = value
            nodes.append([node.operation, node.width, [places[x.key] for x in node.inputs], settings, stored])
        narrow = [_narrowest(array) for _, array in arrays.values()]
        header = {
            "nodes": nodes,
            "outputs": [[name, places[vector.key]] for name, vector in self.outputs.items()],
            "arrays": [[array.dtype.str[1:], array.size] for array in narrow],
        }
        text = json.dumps(header, separators=(",", ":"), allow_nan=False).encode()
        content = b"".join([len(text).to_bytes(4, "little"), text, *(array.tobytes() for array in narrow)])
        return base64.b64encode(zlib.compress(content)).decode()


def _in_order(outputs: Iterable[Vector]) -> list[Vector]:
    """It does not recurse, since a sum of a thousand terms is a thousand nodes deep."""
    done: dict[bytes, Vector] = {}
    waiting = [(vector, False) for vector in outputs][::-1]
    while waiting:
        node, ready = waiting.pop()
        if ready:
            done[node.key] = node
        elif node.key not in done:
            waiting += [(node, True), *((each, False) for each in reversed(node.inputs))]
    return list(done.values())


def _narrowest(array: np.ndarray) -> np.ndarray:
    """The array in the smallest type that gives back every bit, so that -0 stays -0."""
    array = np.where(np.isnan(array), np.nan, array)
    with np.errstate(invalid="ignore", over="ignore"):
        for code in NARROW_TYPES:
            narrow = array.astype(f"<{code}")
            if narrow.astype(float).tobytes() == array.tobytes():
                return narrow
    return array.astype("<f8")
