"""A peer's way to run a workload, and how it is timed."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

Call = Callable[[], Any]
Array = Any  # a torch.Tensor or a numpy.ndarray

# Set while calls are made for torch.compile, which places results itself and might copy them to an out argument.
FOR_COMPILER = ContextVar("for_compiler", default=False)


def into(function: Callable[..., Any], *args: Any, **options: Any) -> Call:
    """Bind a function's arguments, with its first result as the out argument of later calls."""
    if FOR_COMPILER.get():
        return lambda: function(*args, **options)
    out = function(*args, **options)
    if isinstance(out, np.generic):
        out = np.array(out)
    return partial(function, *args, **options, out=out)


def compiled(calls: Iterator[Call]) -> list[Call]:
    """Run a generator of calls for torch.compile, and compile each."""
    token = FOR_COMPILER.set(True)
    try:
        torch.compiler.reset()  # so that each row gets code for its own shapes
        return [torch.compile(call, dynamic=False) for call in calls]
    finally:
        FOR_COMPILER.reset(token)


@dataclass
class Within:
    """A call that needs a setting, which is made off the clock."""

    setting: Callable[[], AbstractContextManager[Any]]
    call: Call

    def __call__(self) -> Any:
        with self.setting():
            return self.call()


class Formulation:
    """One way for a peer to run a workload."""

    def __init__(self, call: Call, on_gpu: bool) -> None:
        self.run = call if isinstance(call, Within) else Within(nullcontext, call)
        self.on_gpu = on_gpu

    def time(self, calls: int) -> float:
        """Return the seconds for one call, after a warm-up."""
        call = self.run.call
        with self.run.setting():
            for _ in range(1 if self.on_gpu else calls // 2 + 1):  # a CPU's last-level cache takes several calls to change hands
                call()
            self.wait()
            start = time.perf_counter()
            for _ in range(calls):
                call()
            self.wait()
            return (time.perf_counter() - start) / calls

    def wait(self) -> None:
        if self.on_gpu:
            torch.cuda.synchronize()
