"""PyTorch's and NumPy's ways to run the group "general": Scatter, Sort, NonZero, Var, the random ops and the ops on images.

PyTorch's include images that are already channels-last. Sorts are stable, and give the indices too.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from formulation import Array, Call, into
from layer_peers import in_each_layout

Attrs = dict[str, Any]

RANDOM = ("Uniform", "Normal")  # whose results agree only in their moments
MODES = {"linear": "bilinear", "cubic": "bicubic", "nearest": "nearest-exact"}


def torch_calls(op: str, inputs: list[Array], attrs: Attrs) -> Iterator[Call]:
    x, axis = inputs[0], attrs.get("axis", 0)
    match op:
        case "Scatter" if attrs.get("combine") == "add":
            _, indices, updates = inputs
            yield into(torch.index_add, x, axis, indices, updates)
            if x.ndim == 1:
                yield into(torch.scatter_add, x, 0, indices, updates)
                yield lambda: torch.bincount(indices, updates, len(x)).add_(x)
        case "Sort":
            both = into(torch.sort, x, dim=axis, descending=attrs.get("descending", False), stable=True)
            yield lambda: both()[0]
        case "NonZero":
            yield into(torch.nonzero, x)
        case "Var":
            yield partial(torch.var, x, attrs.get("axes"), correction=attrs.get("correction", 0))
        case "Uniform" | "Normal":
            out = torch.empty(attrs["shape"], dtype=getattr(torch, attrs["to"]), device=x.device)
            yield lambda: out.uniform_() if op == "Uniform" else out.normal_()
        case "Resize":
            flags = {name: attrs[name] for name in ("align_corners", "antialias") if name in attrs}
            mode = MODES[attrs.get("mode", "linear")]
            yield from in_each_layout(lambda images: functional.interpolate(images, attrs["size"], mode=mode, **flags), x)
        case "ConvTranspose2D":
            options = attrs.get("strides", 1), attrs.get("pads", [0, 0])[:2], attrs.get("output_padding", 0), attrs.get("groups", 1)
            yield from in_each_layout(lambda images, weight: functional.conv_transpose2d(images, weight, None, *options), *inputs)
        case "GroupNorm":
            scale, bias = inputs[1:]
            yield from in_each_layout(lambda images: functional.group_norm(images, attrs["groups"], scale, bias, attrs["epsilon"]), x)


def numpy_scatter_add(x: Array, indices: Array, updates: Array) -> Call:
    out = np.empty_like(x)

    def call() -> Array:
        np.copyto(out, x)
        np.add.at(out, indices, updates)
        return out

    return call


def numpy_calls(op: str, inputs: list[Array], attrs: Attrs) -> Iterator[Call]:
    x, axis = inputs[0], attrs.get("axis", 0)
    match op:
        case "Scatter" if attrs.get("combine") == "add" and axis == 0:
            yield numpy_scatter_add(*inputs)
            if x.ndim == 1:
                yield lambda: np.add(x, np.bincount(inputs[1], inputs[2], len(x)), dtype=x.dtype)
        case "Sort":
            yield lambda: np.take_along_axis(x, np.argsort(-x if attrs.get("descending") else x, axis, stable=True), axis)
        case "NonZero":
            yield lambda: np.flatnonzero(x)[:, None] if x.ndim == 1 else np.argwhere(x)
        case "Var":
            yield into(np.var, x, tuple(attrs.get("axes", range(x.ndim))), ddof=attrs.get("correction", 0))
        case "Uniform" | "Normal":
            for bits in (np.random.PCG64, np.random.SFC64):
                random = np.random.Generator(bits(1))
                yield into(random.random if op == "Uniform" else random.standard_normal, attrs["shape"], attrs["to"])
