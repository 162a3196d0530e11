"""PyTorch's and NumPy's ways to run a workload, each given its best.

Every op has one or more formulations, which write to memory that is reused. compare.py times the fastest.
"""

import ctypes
import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch.nn import functional

import general_peers
import layer_peers
from formulation import FOR_COMPILER, Array, Call, Formulation, compiled, into

Workload = dict[str, Any]

# Ops that are one function with an out argument: its name in PyTorch, then in NumPy.
ELEMENTWISE = {
    "Add": ("add", "add"),
    "Sub": ("sub", "subtract"),
    "Mul": ("mul", "multiply"),
    "Div": ("div", "divide"),
    "Maximum": ("maximum", "maximum"),
    "Minimum": ("minimum", "minimum"),
    "Exp": ("exp", "exp"),
    "Log": ("log", "log"),
    "Sqrt": ("sqrt", "sqrt"),
    "Tanh": ("tanh", "tanh"),
    "Erf": ("erf", None),
    "Sigmoid": ("sigmoid", None),
    "Where": ("where", None),
}
REDUCTIONS = {"Sum": ("sum", "sum"), "Mean": ("mean", "mean"), "Max": ("amax", "max"), "Min": ("amin", "min")}

# torch.compile gets an op's first formulation, which is the plain one, or that of each layout of images.
# It gets none where it would only call the same library kernel.
IMAGE_OPS = ("Conv2D", "MaxPool2D", "AvgPool2D", "Resize", "ConvTranspose2D", "GroupNorm")
COMPILED_WAYS = dict.fromkeys(IMAGE_OPS, 2) | dict.fromkeys(["MatMul", "Attention", "TopK", "NonZero"], 0)


def configure(threads: int) -> None:
    """Set the thread count, turn off reduced precision, and make malloc reuse large blocks."""
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    if sys.platform == "linux":
        m_trim_threshold, m_mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(m_mmap_max, 0)
        libc.mallopt(m_trim_threshold, 2**31 - 1)


def versions() -> str:
    return f"PyTorch {torch.__version__}, NumPy {np.__version__}"


def create(spec: dict[str, Any], device: str) -> Array:
    """Make an input with the distribution that the Go side uses."""
    if "values" in spec:
        return spec["values"]
    dtype, shape = getattr(torch, spec["dtype"]), spec.get("shape", [])
    if "below" in spec:
        return torch.randint(spec["below"], shape, dtype=dtype, device=device)
    if dtype.is_floating_point or dtype.is_complex:
        return torch.randn(shape, dtype=dtype, device=device)
    normal = torch.randn(shape, device=device)
    if dtype == torch.bool:
        return normal > 0
    limits = torch.iinfo(dtype)
    return normal.mul_(40).clamp_(limits.min, limits.max).to(dtype)


def window(op: str, lists: list[Any]) -> tuple[slice, ...]:
    if op == "Slice":
        return tuple(slice(begin, None if size < 0 else begin + size) for begin, size in zip(*lists, strict=True))
    return tuple(slice(*bounds) for bounds in zip(*lists, strict=True))


def torch_copy(select: Call, dtype: torch.dtype | None = None) -> Call:
    view = select()
    if FOR_COMPILER.get():
        return lambda: select().to(dtype or view.dtype, memory_format=torch.contiguous_format, copy=True).contiguous()
    out = torch.empty(view.shape, dtype=dtype or view.dtype, device=view.device)
    return lambda: out.copy_(view)


def torch_calls(op: str, inputs: list[Array], attrs: dict[str, Any]) -> Iterator[Call]:
    x, axis = inputs[0], attrs.get("axis", 0)
    match op:
        case "Slice" | "StridedSlice":
            # PyTorch has no negative steps: take the same elements forwards, and flip them.
            ranges = [range(dim)[part] for dim, part in zip(x.shape, window(op, inputs[1:]), strict=False)]
            flipped = [i for i, r in enumerate(ranges) if r.step < 0]
            forwards = tuple(slice(min(r[0], r[-1]), max(r[0], r[-1]) + 1, abs(r.step)) for r in ranges)
            view = x[forwards]
            yield (lambda: view.flip(flipped)) if flipped else torch_copy(lambda: x[forwards])
        case "Transpose":
            order = attrs.get("perm", list(reversed(range(x.ndim))))
            yield torch_copy(lambda: x.permute(order))
            if x.ndim == 2 and not x.is_cuda:  # PyTorch 2.11 transposes a matrix on one thread, but a batch of one on all
                yield layer_peers.then(torch_copy(lambda: x.permute(order)[None]), lambda y: y[0])
        case "Cast":
            yield torch_copy(lambda: x, getattr(torch, attrs["to"]))
        case "Concat":
            yield into(torch.cat, inputs, axis)
        case "Pad":
            widths = [w for pair in zip(attrs["before"][::-1], attrs["after"][::-1], strict=True) for w in pair]
            yield lambda: functional.pad(x, widths)
            yield pad_in_parts(x, functional.pad(x, widths), attrs)
        case "Gather":
            yield into(torch.index_select, x, axis, inputs[1])
        case "GELU":
            form = "tanh" if attrs.get("approximate") else "none"
            yield into(functional.gelu, x, approximate=form)
        case "ArgMax":
            yield into(torch.argmax, x, axis)
            both = into(torch.max, x, axis)
            yield lambda: both()[1]
        case "TopK":
            top = into(torch.topk, x, attrs["k"], axis)
            yield lambda: top()[0]
        case "CumSum":
            yield into(torch.cumsum, x, axis)
        case "Softmax":
            yield into(torch.softmax, x, axis)
        case "LayerNorm":
            bias = inputs[2] if len(inputs) > 2 else None
            yield lambda: functional.layer_norm(x, inputs[1].shape, inputs[1], bias, attrs["epsilon"])
        case "RMSNorm":
            yield lambda: functional.rms_norm(x, inputs[1].shape, inputs[1], attrs["epsilon"])
        case _ if op in REDUCTIONS:
            yield into(getattr(torch, REDUCTIONS[op][0]), x, attrs.get("axes", list(range(x.ndim))))
        case _ if op in ELEMENTWISE:
            yield into(getattr(torch, ELEMENTWISE[op][0]), *inputs)
        case _:
            yield from general_peers.torch_calls(op, inputs, attrs)
            yield from layer_peers.torch_calls(op, inputs, attrs)


def pad_in_parts(x: Array, out: Array, attrs: dict[str, Any]) -> Call:
    """Pad by writing each border and then the middle, so that no element is written twice."""
    middle = tuple(slice(before, before + dim) for before, dim in zip(attrs["before"], x.shape, strict=True))
    borders = [
        out[(*middle[:axis], border)]
        for axis, kept in enumerate(middle)
        for border in (slice(kept.start), slice(kept.stop, None))
    ]
    borders = [border for border in borders if 0 not in border.shape]
    inside = out[middle]

    def call() -> Array:
        for border in borders:
            border[...] = 0
        inside[...] = x
        return out

    return call


def numpy_copy(view: Array, dtype: str | None = None) -> Call:
    out = np.empty(view.shape, dtype or view.dtype)

    def call() -> Array:
        np.copyto(out, view, casting="unsafe")
        return out

    return call


def numpy_softmax(x: Array, axis: int) -> Call:
    out = np.empty_like(x)

    def call() -> Array:
        np.exp(np.subtract(x, x.max(axis, keepdims=True), out=out), out=out)
        return np.divide(out, out.sum(axis, keepdims=True), out=out)

    return call


def numpy_top(x: Array, axis: int, k: int) -> Array:
    places = np.argpartition(x, -k, axis).take(range(-k, 0), axis)
    values = np.take_along_axis(x, places, axis)
    order = np.argsort(-values, axis)
    np.take_along_axis(places, order, axis)  # the op gives the indices too
    return np.take_along_axis(values, order, axis)


def numpy_calls(op: str, inputs: list[Array], attrs: dict[str, Any]) -> Iterator[Call]:
    x, axis = inputs[0], attrs.get("axis", 0)
    match op:
        case "Slice" | "StridedSlice":
            yield numpy_copy(x[window(op, inputs[1:])])
        case "Transpose":
            yield numpy_copy(x.transpose(attrs.get("perm")))
        case "Cast" if attrs["to"] != "bfloat16":
            yield numpy_copy(x, attrs["to"])
        case "Concat":
            yield into(np.concatenate, inputs, axis)
        case "Pad":
            yield pad_in_parts(x, np.pad(x, list(zip(attrs["before"], attrs["after"], strict=True))), attrs)
        case "Gather":
            yield lambda: np.take(x, inputs[1], axis)  # with out, a take that checks its indices copies twice
        case "Where":
            yield lambda: np.where(x, inputs[1], inputs[2])
        case "ArgMax":
            yield into(np.argmax, x, axis)
        case "TopK":
            yield lambda: numpy_top(x, axis, attrs["k"])
        case "CumSum":
            yield into(np.cumsum, x, axis)
        case "Softmax":
            yield numpy_softmax(x, axis)
        case _ if op in REDUCTIONS:
            yield into(getattr(np, REDUCTIONS[op][1]), x, tuple(attrs.get("axes", range(x.ndim))))
        case _ if name := ELEMENTWISE.get(op, (None, None))[1]:
            yield into(getattr(np, name), *inputs)
        case _:
            yield from general_peers.numpy_calls(op, inputs, attrs)
            yield from layer_peers.numpy_calls(op, inputs, attrs)


def agree(a: Array, b: Array) -> bool:
    """Compare loosely: the error of a long sum goes with the size of its terms, not of its result."""
    scale = max(1, float(b.nan_to_num(0, 0, 0).abs().max())) if b.is_floating_point() else 1
    return bool(a.shape == b.shape and torch.allclose(a, b, rtol=1e-2, atol=1e-2 * scale))


def prepare(workload: Workload, with_compiler: bool) -> dict[str, list[Formulation]]:
    """Return each peer's formulations, having checked that they all give the same result."""
    on_gpu = workload["on"] == "gpu"
    op, attrs = workload["op"], workload.get("attrs", {})
    inputs = [create(spec, "cuda" if on_gpu else "cpu") for spec in workload["inputs"]]
    calls = {"torch": list(torch_calls(op, inputs, attrs))}
    bare_product = op == "Linear" and "activation" not in attrs
    if with_compiler and not bare_product:
        calls["compiled"] = compiled(islice(torch_calls(op, inputs, attrs), COMPILED_WAYS.get(op, 1)))
    if not on_gpu and all(spec["dtype"] != "bfloat16" for spec in workload["inputs"]):
        arrays = [x.numpy().copy() if isinstance(x, torch.Tensor) else x for x in inputs]  # NumPy asks for huge pages
        calls["numpy"] = list(numpy_calls(op, arrays, attrs))
    results = [torch.as_tensor(call()) for peer in calls.values() for call in peer]
    if op in general_peers.RANDOM:
        results = [torch.stack(torch.std_mean(result)) for result in results]
    for result in results[1:]:
        if not agree(result, results[0]):
            raise AssertionError(f"the peers disagree on {workload['name']}")
    return {name: [Formulation(call, on_gpu) for call in peer] for name, peer in calls.items() if peer}
