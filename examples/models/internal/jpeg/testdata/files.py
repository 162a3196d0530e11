"""Write JPEG files of many kinds to a folder, each beside a PNG of the pixels that Pillow decodes.

    python3 testdata/files.py FOLDER

With no folder, write the two samples that are kept in this one.
"""

import io
import itertools
import random
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import Image

SIZES = [(1, 1), (2, 5), (4, 2), (5, 3), (8, 8), (16, 17), (18, 14), (33, 31), (70, 41)]
KINDS: dict[str, tuple[str, dict[str, Any]]] = {
    "grey": ("L", {}),
    "grey-2x2": ("L", {"subsampling": "4:2:0"}),
    "444": ("RGB", {"subsampling": "4:4:4"}),
    "422": ("RGB", {"subsampling": "4:2:2"}),
    "420": ("RGB", {"subsampling": "4:2:0"}),
    "rgb": ("RGB", {"keep_rgb": True}),
    "cmyk": ("CMYK", {}),
}
CODINGS: dict[str, dict[str, Any]] = {
    "baseline": {"quality": 100},
    "restarts": {"quality": 30, "optimize": True, "restart_marker_blocks": 1},
    "wide-tables": {"qtables": [[3] * 63 + [300]]},
    "progressive": {"quality": 95, "progressive": True},
    "progressive-restarts": {"quality": 20, "progressive": True, "restart_marker_blocks": 3},
}


def encode(kind: str, coding: str, size: tuple[int, int]) -> bytes:
    """Gradients, which leave runs of empty blocks, and a corner of noise, which overshoots."""
    mode, options = KINDS[kind]
    rng = random.Random(f"{kind}{coding}{size}")

    def noise(width: int, height: int) -> Any:
        return Image.frombytes(mode, (width, height), rng.randbytes(width * height * len(mode)))

    image = noise(2, 2).resize(size)
    image.paste(noise(*size), (size[0] // 3, size[1] // 3))
    file = io.BytesIO()
    image.save(file, "JPEG", **options, **CODINGS[coding])
    return file.getvalue()


def resampled(kind: str, width: int, height: int, across: int, down: int) -> bytes:
    """A sampling that Pillow cannot write, by relabelling a file with as many tiles, and as many blocks in each."""
    tiles_across, tiles_down = -(-width // (8 * across)), -(-height // (8 * down))
    file = bytearray(encode(kind, "baseline", (16 * tiles_across, 4 * across * down * tiles_down)))
    struct.pack_into(">HHBBB", file, file.index(b"\xff\xc0") + 5, height, width, 3, 1, 16 * across + down)
    return bytes(file)


def files() -> Iterator[tuple[str, bytes]]:
    for kind, coding, (width, height) in itertools.product(KINDS, CODINGS, SIZES):
        yield f"{kind}-{coding}-{width}x{height}", encode(kind, coding, (width, height))
    for (kind, across, down), (width, height) in itertools.product([("422", 1, 2), ("420", 4, 1), ("420", 1, 4)], SIZES):
        yield f"sampled-{across}x{down}-{width}x{height}", resampled(kind, width, height, across, down)
    ycc, rgb, cmyk = (encode(kind, "baseline", (33, 31)) for kind in ["444", "rgb", "cmyk"])
    adobe = b"Adobe\0\x64\0\0\0\0"
    yield "ycc-unlabelled", ycc.replace(b"JFIF", b"none")
    yield "rgb-by-channel-names", rgb.replace(b"Adobe", b"other")
    yield "ycc-by-adobe", rgb.replace(adobe + b"\0", adobe + b"\1")
    yield "ycc-by-jfif", ycc[:20] + rgb[2:]
    yield "ycck", cmyk.replace(adobe + b"\0", adobe + b"\2")
    yield "cmyk-unlabelled", cmyk.replace(b"Adobe", b"other")
    yield "stray-bytes", ycc.replace(b"\xff\xda", b"\0\0\xff\xff\xda", 1)
    yield "thumbnail-and-trailer", ycc[:2] + b"\xff\xe3" + struct.pack(">H", 2 + len(rgb)) + rgb + ycc[2:] + cmyk


def write(folder: Path, name: str, content: bytes) -> None:
    (folder / f"{name}.jpg").write_bytes(content)
    Image.open(io.BytesIO(content)).convert("RGB").save(folder / f"{name}.png")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        for name, content in files():
            write(Path(sys.argv[1]), name, content)
    else:
        write(Path(__file__).parent, "sequential", encode("422", "restarts", (19, 13)))
        write(Path(__file__).parent, "progressive", encode("420", "progressive", (21, 18)))
