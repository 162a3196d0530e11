"""PyTorch's and NumPy's ways to run the products, Conv2D, the pools and Attention.

Nothing is packed beforehand. As for Tenon, images and filters may be NCHW or have their channels last, and the result follows them.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from formulation import Array, Call, Within, into

Attrs = dict[str, Any]

gelu: Callable[..., Array] = functional.gelu  # its stub leaves out the out argument
IN_PLACE: dict[str, Callable[[Array], Array]] = {
    "none": lambda y: y,
    "relu": torch.relu_,
    "gelu": lambda y: gelu(y, out=y),
    "gelu_tanh": lambda y: gelu(y, approximate="tanh", out=y),
    "silu": partial(functional.silu, inplace=True),
}
FEW_SCORES = 1 << 24  # up to here, storing Attention's scores is worth a try


def then(call: Call, finish: Callable[[Array], Array]) -> Call:
    return lambda: finish(call())


def torch_linear(x: Array, weight: Array, bias: Array = None, activation: str = "none") -> Iterator[Call]:
    """Yield calls whose results have one row for each of x's, whatever its rank."""
    rows, columns, activate = x.flatten(0, -2) if x.ndim > 1 else x[None], weight.T, IN_PLACE[activation]
    if bias is None:
        yield then(into(torch.mm, rows, columns), activate)
    else:
        yield then(into(torch.addmm, bias, rows, columns), activate)
    if len(rows) == 1:
        product = into(torch.mv, weight, rows[0]) if bias is None else into(torch.addmv, bias, weight, rows[0])
        yield then(product, lambda y: activate(y)[None])
    if bias is not None and x.is_cuda and activation in ("relu", "gelu_tanh"):  # cuBLASLt's GELU is the tanh form
        yield into(torch._addmm_activation, bias, rows, columns, use_gelu=activation != "relu")


def numpy_linear(x: Array, weight: Array, bias: Array = None, activation: str = "none") -> Iterator[Call]:
    product = into(np.matmul, x.reshape(-1, x.shape[-1]), weight.T)

    def call() -> Array:
        y = product()
        if bias is not None:
            y += bias
        return np.maximum(y, 0, out=y) if activation == "relu" else y

    if activation in ("none", "relu"):
        yield call


def in_each_layout(layer: Callable[..., Array], *tensors: Array) -> Iterator[Call]:
    """Run a layer on operands that are NCHW, and on operands whose channels are last already."""
    for layout in (torch.contiguous_format, torch.channels_last):
        yield partial(layer, *(x.contiguous(memory_format=layout) for x in tensors))


def torch_conv(attrs: Attrs, x: Array, weight: Array, bias: Array = None) -> Iterator[Call]:
    top, left, bottom, right = attrs.get("pads", [0] * 4)
    even = (top, left) == (bottom, right)
    padding, activation = [top, left] if even else [0, 0], attrs.get("activation", "none")
    options = attrs.get("strides", [1, 1]), padding, attrs.get("dilations", [1, 1]), attrs.get("groups", 1)

    def padded(images: Array) -> Array:
        return images if even else functional.pad(images, (left, right, top, bottom))

    activate = IN_PLACE[activation]
    yield from in_each_layout(lambda images, filters: activate(functional.conv2d(padded(images), filters, bias, *options)), x, weight)
    if x.is_cuda and activation == "relu":
        for call in in_each_layout(
            lambda images, filters: torch.cudnn_convolution_relu(padded(images), filters, bias, *options), x, weight
        ):
            yield from if_supported(call)


def torch_pool(op: str, attrs: Attrs, x: Array) -> Iterator[Call]:
    pads = attrs.get("pads", [0] * 4)
    pool = functional.max_pool2d if op == "MaxPool2D" else partial(functional.avg_pool2d, count_include_pad=False)
    if pads[:2] == pads[2:]:  # PyTorch has no other
        yield from in_each_layout(lambda images: pool(images, attrs["kernel"], attrs.get("strides", 1), pads[:2]), x)


def if_supported(call: Call) -> Iterator[Call]:
    with suppress(RuntimeError), warnings.catch_warnings(action="ignore"):
        call()
        yield call


def torch_attention(attrs: Attrs, q: Array, k: Array, v: Array, mask: Array = None) -> Iterator[Call]:
    queries, keys, scale = q.shape[2], k.shape[2], attrs.get("scale", q.shape[3] ** -0.5)
    causal = attrs.get("causal", False) and queries > 1
    if causal and mask is not None:
        hidden = torch.ones(queries, keys, dtype=torch.bool, device=q.device).triu(keys - queries + 1)
        mask, causal = mask.masked_fill(hidden, False if mask.dtype == torch.bool else -torch.inf), False
    elif causal and queries != keys:  # is_causal would align the first query with the first key
        from torch.nn.attention.bias import causal_lower_right  # which takes seconds to import

        mask, causal = causal_lower_right(queries, keys), False
    grouped = q.shape[1] != k.shape[1]
    fused = partial(
        functional.scaled_dot_product_attention, q, k, v, mask, is_causal=causal, scale=scale, enable_gqa=grouped
    )
    yield fused
    if q.is_cuda:
        for backend in (SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION):
            yield from if_supported(Within(partial(sdpa_kernel, backend), fused))
    if mask is None and not causal and q.shape[:3].numel() * keys <= FEW_SCORES:
        k, v = k.flatten(0, 1), v.flatten(0, 1)
        stacked, unread = q.view(len(k), -1, q.shape[3]), q.new_zeros(())
        scores = into(torch.baddbmm, unread, stacked, k.mT, beta=0, alpha=scale)
        yield lambda: torch.bmm(scores().softmax(-1), v).view(*q.shape[:3], -1)


def torch_calls(op: str, inputs: list[Array], attrs: Attrs) -> Iterator[Call]:
    match op:
        case "MatMul" if inputs[0].dtype == torch.int8:  # matmul would give int8
            yield into(torch._int_mm, *inputs)
        case "MatMul":
            yield into(torch.matmul, *inputs)
        case "Linear":
            yield from torch_linear(*inputs, **attrs)
        case "Conv2D":
            yield from torch_conv(attrs, *inputs)
        case "MaxPool2D" | "AvgPool2D":
            yield from torch_pool(op, attrs, *inputs)
        case "Attention":
            yield from torch_attention(attrs, *inputs)


def numpy_calls(op: str, inputs: list[Array], attrs: Attrs) -> Iterator[Call]:
    if inputs[0].dtype in (np.float16, np.int8):  # OpenBLAS has no such product, and NumPy's own takes seconds
        return
    match op:
        case "MatMul":
            yield into(np.matmul, *inputs)
        case "Linear":
            yield from numpy_linear(*inputs, **attrs)
