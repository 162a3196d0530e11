"""Write a Llama model of random weights as GGUF, for decoder.py. The file's name says which, as in 1B-Q4_K_M.gguf.

It has no vocabulary. A decoder's speed depends on the shapes and the formats, and not on the values.
"""

import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Format

DEVIATION = 0.02


@dataclass
class Size:
    layers: int
    width: int
    hidden: int
    heads: int
    key_heads: int
    words: int
    tied: bool  # the embedding is the output's weight too


SIZES = {
    "135M": Size(30, 576, 1536, 9, 3, 49152, tied=True),  # SmolLM2
    "1B": Size(16, 2048, 8192, 32, 8, 128256, tied=True),  # Llama 3.2
    "8B": Size(32, 4096, 14336, 32, 8, 128256, tied=False),  # Llama 3.1
}


def matrices(size: Size) -> Iterator[tuple[str, int, int, bool]]:
    """Yield each one's name, rows and columns, and whether llama.cpp's Q4_K_M gives it more bits."""
    yield "token_embd", size.words, size.width, size.tied
    if not size.tied:
        yield "output", size.words, size.width, True
    keys, first, last = size.width // size.heads * size.key_heads, size.layers // 8, 7 * size.layers // 8
    rows = {"attn_q": size.width, "attn_k": keys, "attn_v": keys, "attn_output": size.width, "ffn_gate": size.hidden, "ffn_up": size.hidden}
    for layer in range(size.layers):
        favoured = layer not in range(first, last) or layer in range(first + 2, last, 3)
        yield from ((f"blk.{layer}.{part}", count, size.width, favoured and part == "attn_v") for part, count in rows.items())
        yield f"blk.{layer}.ffn_down", size.width, size.hidden, favoured


def sample(of: Format, random: np.random.Generator) -> np.ndarray:
    """Return some random blocks. The package gguf cannot quantize to the K formats, so those are random bits with small scales."""
    length, size = gguf.GGML_QUANT_SIZES[of]
    count = 1009 * 256 // length
    if of not in (Format.Q4_K, Format.Q6_K):
        return np.ravel(gguf.quantize(random.normal(0, DEVIATION, (count, length)).astype(np.float32), of))
    blocks = random.integers(1 << 16, size=(count, size // 2), dtype=np.uint16)
    scales, value = (slice(0, 2), [DEVIATION / 300, DEVIATION / 40]) if of == Format.Q4_K else (slice(-1, None), [DEVIATION / 1300])
    blocks.view(np.float16)[:, scales] = value
    return blocks.view(np.uint8).reshape(-1)


def write(path: Path) -> None:
    label, mix = path.stem.split("-")
    size, writer = SIZES[label], gguf.GGUFWriter(path, "llama")
    counts = {
        "block_count": size.layers, "embedding_length": size.width, "feed_forward_length": size.hidden, "vocab_size": size.words,
        "attention.head_count": size.heads, "attention.head_count_kv": size.key_heads, "context_length": 8192,
    }  # fmt: skip
    for key, count in counts.items():
        writer.add_uint32(f"llama.{key}", count)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("no_vocab")
    for norm in ["output", *(f"blk.{layer}.{part}" for layer in range(size.layers) for part in ("attn", "ffn"))]:
        writer.add_tensor(f"{norm}_norm.weight", np.ones(size.width, np.float32))

    # Every matrix is the start of one long array for its format, so that memory holds only the largest.
    random, longest = np.random.default_rng(1), dict[Format, np.ndarray]()
    for name, rows, columns, more_bits in sorted(matrices(size), key=lambda matrix: -math.prod(matrix[1:3])):
        choices = ("Q5_0", "Q8_0") if columns % 256 else ("Q4_K", "Q6_K")
        of = Format[choices[more_bits] if mix == "Q4_K_M" else mix]
        shape = gguf.quant_shape_to_byte_shape((rows, columns), of)
        if of not in longest:
            longest[of] = np.resize(sample(of, random), math.prod(shape))
        writer.add_tensor(f"{name}.weight", longest[of][: math.prod(shape)].reshape(shape), raw_dtype=of)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        write(Path(argument))
