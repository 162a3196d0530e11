"""llama.cpp's side of decoder.py, through its C interface, with no Python between the steps but the call."""

import functools
import random
import time
from pathlib import Path
from typing import Any

import llama_cpp as llama
import numpy as np

PROMPT = 512


@functools.cache
def load(path: Path) -> Any:
    llama._logger.set_verbose(False)
    llama.llama_backend_init()
    settings = llama.llama_model_default_params()
    settings.n_gpu_layers = 0
    if not (model := llama.llama_model_load_from_file(bytes(path), settings)):
        raise ValueError(f"llama.cpp cannot load {path}")
    return model


class Context:
    """A model with an empty cache for some tokens."""

    def __init__(self, path: Path, threads: int, length: int, flash: bool = True) -> None:
        settings = llama.llama_context_default_params()
        settings.n_ctx, settings.n_threads, settings.n_threads_batch, settings.flash_attn_type = length, threads, threads, int(flash)
        self.context = llama.llama_init_from_model(load(path), settings)
        self.words = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(load(path)))

    def __del__(self) -> None:
        llama.llama_free(self.context)

    def feed(self, tokens: list[int], all_logits: bool = False) -> None:
        array = (llama.llama_token * len(tokens))(*tokens)
        batch = llama.llama_batch_get_one(array, len(tokens))
        if all_logits:
            batch.logits = np.ctypeslib.as_ctypes(np.ones(len(tokens), np.int8))
        if llama.llama_decode(self.context, batch):
            raise RuntimeError("llama_decode failed")
        llama.llama_synchronize(self.context)

    def speed(self, length: int, calls: int) -> float:
        llama.llama_memory_clear(llama.llama_get_memory(self.context), False)
        batches = [random.choices(range(self.words), k=length) for _ in range(calls)]
        start = time.perf_counter()
        for tokens in batches:
            self.feed(tokens)
        return length * calls / (time.perf_counter() - start)


@functools.cache
def fastest(path: Path, threads: int, length: int, calls: int) -> Context:
    """Return the context, with flash attention or without, that does some work faster. The trial warms it up."""
    contexts = [Context(path, threads, length * calls, flash) for flash in (True, False)]
    contexts[0].speed(1, 1)  # reads the weights
    return max(contexts, key=lambda context: context.speed(length, min(calls, 16)))


def speeds(path: Path, threads: int, tokens: int) -> dict[str, float]:
    return {work: fastest(path, threads, *shape).speed(*shape) for work, shape in (("prompt", (PROMPT, 1)), ("decode", (1, tokens)))}


def loss(path: Path, threads: int, text: str) -> float:
    """Return the mean negative log probability of a text's tokens after the first."""
    data = text.encode()
    array = (llama.llama_token * (len(data) + 2))()
    tokens = array[: llama.llama_tokenize(llama.llama_model_get_vocab(load(path)), data, len(data), array, len(array), True, True)]
    context = Context(path, threads, len(tokens))
    context.feed(tokens[:-1], all_logits=True)
    logits = np.ctypeslib.as_array(llama.llama_get_logits(context.context), (len(tokens) - 1, context.words))
    logits = logits - logits.max(1, keepdims=True)
    return float(np.mean(np.log(np.exp(logits).sum(1)) - logits[np.arange(len(logits)), tokens[1:]]))
