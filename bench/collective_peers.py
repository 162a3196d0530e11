"""Times the AllReduces of collective's BenchmarkAllReduce with mpi4py, and with PyTorch's NCCL if there is a GPU.

Run it as: mpirun -n 2 python3 collective_peers.py
"""

import os
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
import torch.distributed as dist
from mpi4py import MPI

SIZES = (4, 4 << 20, 64 << 20)
CALLS = 10
world = MPI.COMM_WORLD


def report(name: str, size: int, call: Callable[[], object], wait: Callable[[], None]) -> None:
    call()
    for _ in range(3):
        wait()
        world.Barrier()
        start = time.perf_counter()
        for _ in range(CALLS):
            call()
        wait()
        if world.rank == 0:
            print(f"{name}/{size}\t{(time.perf_counter() - start) / CALLS * 1e9:.0f} ns/op", flush=True)


def main() -> None:
    for size in SIZES:
        values = np.random.default_rng(world.rank).random(size // 4, np.float32)
        report("mpi4py", size, partial(world.Allreduce, MPI.IN_PLACE, values), lambda: None)
    if not torch.cuda.is_available():
        return
    os.environ["NCCL_HOSTID"] = f"rank{world.rank}"  # so that the ranks may share a GPU
    with tempfile.TemporaryDirectory() as own:
        dist.init_process_group("nccl", f"file://{world.bcast(own)}/store", rank=world.rank, world_size=world.size)
        for size in SIZES:
            report("pytorch", size, partial(dist.all_reduce, torch.rand(size // 4, device="cuda")), torch.cuda.synchronize)
        dist.destroy_process_group()
        world.Barrier()


if __name__ == "__main__":
    main()
