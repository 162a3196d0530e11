"""Write the tests' inputs, and what sentence-transformers and timm make of them, to this folder.

    pip install sentence-transformers timm "pillow>=13"
    python3 testdata/reference.py
"""

import json
import random
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image, ImageDraw
from sentence_transformers import SentenceTransformer

HERE = Path(__file__).parent

EMBEDDED = [
    "A cat sleeps on the warm windowsill.",
    "",
    "Café déjà vu: naïve Ångström, İstanbul, Straße!",
    "東京は日本の首都です。我们喜欢喝茶 한국어 문장입니다",
    "Lift-off 🚀 for the 👩‍👩‍👧 family ❤️",
    "Interest rates rose by 0.25% on Tuesday, and bonds fell.",
    "The kernel copies rows, and then the columns. " * 30,
]
ONLY_TOKENIZED = [
    " \t\r\n ",
    "e\u0301 composed apart, and a mark alone: \u0301",
    "soft\u00adhyphen zero\u200bwidth \ufeffmark private\ue000use nul\x00l bell\x07 form\x0cfeed next\x85line \ufffd",
    "no\u00a0break wide\u3000space line\u2028break paragraph\u2029break",
    "a+b=c $5 x^2 <tag> a|b ~`q` don't “quoted” — (so) ¿qué? €9 ©",
    "Paris is the [MASK] of France [SEP] [PAD] [mask] [NOTSPECIAL] a[CLS]b",
    "ΟΔΟΣ οδός Привет, мир مرحبا नमस्ते สวัสดี 𠀀㐀﨑々",
    "variants \uf902\uf90a\u8eca\u91d1 " + "x" * 60 + "\u3400" + "y" * 60,
    "こんにちは" * 12,
    "한국어" * 8,
    "a" * 100 + " " + "a" * 101 + " " + "é" * 100,
    "中文" * 200,
    "word " * 253 + "unsplittability",
]


def write_sentences() -> None:
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    texts = EMBEDDED + ONLY_TOKENIZED
    tokens = model.tokenizer(texts, truncation=True, max_length=model.max_seq_length)["input_ids"]
    lines = [json.dumps({"text": text, "tokens": ids}, separators=(",", ":")) for text, ids in zip(texts, tokens)]
    (HERE / "sentences.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
    np.save(HERE / "embeddings.npy", model.encode(EMBEDDED))
    vectors = model.encode(["A cat sleeps.", "The kitten is napping.", "Rates rose again."])
    print("The cosines for embed/main_test.go:", (vectors @ vectors.T).round(4), sep="\n")


def draw(width: int, height: int) -> Any:
    """Shapes with hard edges, at which a bicubic filter overshoots."""
    rng = random.Random(width)
    image = Image.new("RGBA", (width, height), (255, 255, 255, 255))
    canvas = ImageDraw.Draw(image)
    for _ in range(14):
        x, y = rng.randrange(width), rng.randrange(height)
        colour = (*(rng.choice([0, 70, 180, 255]) for _ in range(3)), rng.choice([128, 255]))
        rng.choice([canvas.ellipse, canvas.rectangle])((x - width // 5, y - height // 6, x + width // 7, y + height // 9), fill=colour)
    return image


def write_images() -> None:
    draw(500, 375).convert("RGB").save(HERE / "1-wide.png", optimize=True)
    draw(301, 703).save(HERE / "2-tall-alpha.png", optimize=True)
    draw(61, 47).convert("L").save(HERE / "3-small-grey.png", optimize=True)
    draw(320, 240).convert("RGB").save(HERE / "4-photo.jpg", quality=80, subsampling="4:2:0")
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    images = [transform(Image.open(path).convert("RGB")) for path in sorted(HERE.glob("[0-9]-*"))]
    with torch.inference_mode():
        np.save(HERE / "logits.npy", model(torch.stack(images)).numpy())


if __name__ == "__main__":
    write_sentences()
    write_images()
