"""Write to smollm.json what transformers makes of some texts, with SmolLM2 in float32.

    pip install torch transformers
    python3 testdata/smollm.py
"""

import json
from pathlib import Path

import torch
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"

PASSAGE = """\
The ferry left the harbour at six, before the sun had cleared the hills. There were only nine passengers, and most of them \
slept. The captain, who had made the crossing every day for thirty years, kept one hand on the wheel and the other round a cup \
of coffee. He knew where the sandbanks lay without looking at the chart. When the fog came down, as it often did in spring, he \
slowed the engine and listened for the bell on the far shore. At twenty past seven he heard it, a little to the left of where \
he expected, and he turned the wheel by a quarter. Ten minutes later the boat touched the pier so gently that nobody woke up."""

TOKENIZED = [
    PASSAGE,
    "",
    "  two spaces,   three\tand a tab \n\n\n  end  ",
    "It's 12,345.67 euros; we'll pay 100% in 2031. DON'T ½ ٣",
    "Café déjà vu: naïve Ångström, İstanbul, Straße! e\u0301",
    "東京は日本の首都です。 한국어 Привет, мир مرحبا नमस्ते 🚀👩‍👩‍👧",
    "func main() {\r\n\tfmt.Println(`x` + \"y\") // <|im_end|><|im_start|> <|im_\n}",
    "nul\x00 bell\x07 \x04\x13 no\u00a0break\u3000wide\u2028line\x85next \x1c\x1f.",
    "a" * 300 + " " * 70 + "-" * 90,
]
CONTINUED = [("Why is the sky blue?", True), ("Write a haiku about 東京 in 3 lines.", True), ("Once upon a time", False), (PASSAGE, False)]


def main() -> None:
    tokenizer, model = AutoTokenizer.from_pretrained(REPOSITORY), AutoModelForCausalLM.from_pretrained(REPOSITORY, dtype=torch.float32)
    replies = []
    for text, chat in CONTINUED:
        message = [{"role": "user", "content": text}]
        prompt = tokenizer(tokenizer.apply_chat_template(message, add_generation_prompt=True, tokenize=False) if chat else text).input_ids
        tokens = model.generate(torch.tensor([prompt]), max_new_tokens=32, do_sample=False)[0, len(prompt) :].tolist()
        reply = tokenizer.decode(tokens, skip_special_tokens=True)
        replies.append({"text": text, "chat": chat, "prompt": prompt, "tokens": tokens, "reply": reply})
    passage = torch.tensor([tokenizer(PASSAGE).input_ids])
    with torch.inference_mode():
        perplexity = model(passage, labels=passage).loss.exp().item()
    # AutoTokenizer drops the rule of tokenizer.json that splits off digits, which shows at characters such as ½.
    texts = [{"text": text, "tokens": Tokenizer.from_pretrained(REPOSITORY).encode(text).ids} for text in TOKENIZED]
    lists = [f'"{name}":[\n' + ",\n".join(json.dumps(row, separators=(",", ":")) for row in rows) + "\n]"
             for name, rows in (("texts", texts), ("replies", replies))]
    Path(__file__).with_name("smollm.json").write_text(f'{{"perplexity":{perplexity:.4f},\n' + ",\n".join(lists) + "}\n")


if __name__ == "__main__":
    main()
