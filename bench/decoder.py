"""Compare the decoder of examples/models with llama.cpp on the CPU, on the same GGUF files.

    pip install llama-cpp-python    # which compiles llama.cpp for this CPU; a portable build is many times slower
    go build -C examples/models -o ../../build/ ./generate
    python3 bench/decoder.py build/generate model.gguf --threads 1 2
    python3 bench/decoder.py build/generate model.gguf --perplexity text.txt

Speeds are tokens a second as llama-bench counts them: for a prompt of 512, and for decoding from an empty cache.
The sides take turns, and their medians are compared. llama.cpp has the faster of its two kinds of attention.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import decoder_peer
from decoder_peer import Speeds


def run(command: list[str], threads: int) -> tuple[str, int]:
    """Return a command's output, and its peak resident bytes."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | {"GOMAXPROCS": str(threads)}) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return output, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def compare_speeds(command: list[str], model: Path, threads: int, options: argparse.Namespace) -> None:
    ours: list[Speeds] = []
    theirs: list[Speeds] = []
    resident = 0
    with ProcessPoolExecutor(1) as peer:  # in a process of its own, or Tenon's would inherit its peak memory
        for _ in range(options.rounds):
            output, peak = run([*command, "-bench", "-n", str(options.tokens)], threads)
            ours.append(json.loads(output))
            resident = max(resident, peak)
            theirs.append(peer.submit(decoder_peer.speeds, model, threads, options.tokens).result())
    for work in ("prompt", "decode"):
        tenon, llama = (statistics.median(speeds[work] for speeds in side) for side in (ours, theirs))
        print(f"{model.name}  threads {threads}  {work}  Tenon {tenon:7.1f}  llama.cpp {llama:7.1f}  {tenon / llama:.2f}×", flush=True)
    print(f"{model.name}  threads {threads}  resident: the file and {(resident - model.stat().st_size) / 2**20:.0f} MiB", flush=True)


def compare_perplexity(command: list[str], model: Path, threads: int, text: str) -> None:
    """Cut the text into pieces of about 512 tokens, and compare the geometric means of their perplexities."""
    size = 2000
    pieces = [text[at : at + size] for at in range(0, max(len(text) - size, 0) + 1, size)]
    llama = statistics.geometric_mean(math.exp(decoder_peer.loss(model, threads, piece)) for piece in pieces)
    for precision in ("int8", "exact"):
        output, _ = run([*command, "-precision", precision, "-perplexity", "--", *pieces], threads)
        tenon = statistics.geometric_mean(map(float, output.split()))
        print(f"{model.name}  {precision:<5}  Tenon {tenon:.3f}  llama.cpp {llama:.3f}  {tenon / llama - 1:+.2%}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=os.path.abspath, help="examples/models/generate, built")
    parser.add_argument("models", nargs="+", type=Path, help="GGUF files; for speeds they need no vocabulary")
    parser.add_argument("--threads", nargs="+", type=int, default=[1], help="CPU threads for both sides (default: 1)")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each side (default: 3)")
    parser.add_argument("--tokens", type=int, default=128, help="tokens to decode (default: 128)")
    parser.add_argument("--perplexity", type=Path, metavar="TEXT", help="compare the perplexities of this file, and not the speeds")
    options = parser.parse_args()
    for model in options.models:
        command = [options.binary, "-device", "cpu", "-weights", str(model)]
        for threads in options.threads:
            if options.perplexity:
                compare_perplexity(command, model, threads, options.perplexity.read_text())
            else:
                compare_speeds(command, model, threads, options)


if __name__ == "__main__":
    main()
