"""A peer's way to run a workload, and how it is timed."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

Call = Callable[[], Any]
Array = Any  # a torch.Tensor or a numpy.ndarray


def into(function: Callable[..., Any], *args: Any, **options: Any) -> Call:
    """Bind a function's arguments, with its first result as the out argument of later calls."""
    out = function(*args, **options)
    if isinstance(out, np.generic):
        out = np.array(out)
    return lambda: function(*args, **options, out=out)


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
