"""The saved-model file: a safetensors file whose header holds a kind, a format version and JSON.

Nothing in it is a pickle, so opening a stranger's model cannot run code.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialise

from adtbench.errors import AdtbenchError
from adtbench.files import atomic_write

FORMAT_VERSION = 2

Tensors = dict[str, np.ndarray]


def save(path: Path, kind: str, description: Mapping[str, Any], tensors: Tensors) -> None:
    header = {"kind": kind, "format_version": FORMAT_VERSION, "description": description}
    # safetensors writes an array's memory as it lies, whatever its strides say.
    contiguous = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    with atomic_write(path) as scratch:
        scratch.write_bytes(serialise(contiguous, metadata={"adtbench": json.dumps(header)}))


def load(path: Path) -> tuple[str, dict[str, Any], Tensors]:
    """The kind, description and tensors of a saved model."""
    if not path.is_file():
        raise AdtbenchError(f"There is no model file at {path}.")
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {})["adtbench"])
            version, kind, description = header["format_version"], header["kind"], header["description"]
            tensors = {name: file.get_tensor(name) for name in list(file.keys())}
    except (SafetensorError, KeyError, json.JSONDecodeError) as error:
        raise AdtbenchError(f"{path} is not an adtbench model, or is damaged.") from error
    if version > FORMAT_VERSION:
        raise AdtbenchError(
            f"{path} has model format {version}, and this adtbench reads up to {FORMAT_VERSION}. "
            "Upgrade adtbench."
        )
    return kind, description, tensors


def nest(prefix: str, tensors: Tensors) -> Tensors:
    """Name the tensors of one part of a model, so that several parts can share a file."""
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def unnest(prefix: str, tensors: Tensors) -> Tensors:
    start = f"{prefix}/"
    return {name.removeprefix(start): tensor for name, tensor in tensors.items() if name.startswith(start)}


def from_json(value: Any) -> np.ndarray:
    """Names or other JSON, as a tensor of bytes."""
    return np.frombuffer(json.dumps(value, separators=(",", ":")).encode(), np.uint8)


def to_json(tensor: np.ndarray) -> Any:
    return json.loads(tensor.tobytes())
