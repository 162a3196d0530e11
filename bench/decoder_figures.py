"""Decoders' speeds that decoder.py does not measure itself: peers' figures from an H100 and the Xeon beside it, and Tenon's targets there.

The peers are the llama.cpp of llama-cpp-python 0.3.38, built for each, and PyTorch 2.11, compiled and in a CUDA graph.
All are in tokens a second, by the name of random_model.py's file and the work.
"""

BATCH = "16 sequences"

PEERS: dict[str, dict[tuple[str, str], dict[str, float]]] = {
    "H100": {
        ("8B-Q4_K_M", "decode"): {"llama.cpp": 266},
        ("8B-Q4_K_M", "prompt"): {"llama.cpp": 10_084},
        ("8B-Q8_0", "decode"): {"llama.cpp": 227},
        ("8B-BF16", "decode"): {"llama.cpp": 170, "PyTorch": 172},
        ("8B-BF16", "prompt"): {"llama.cpp": 26_094, "PyTorch": 43_025},
        ("1B-Q4_K_M", "decode"): {"llama.cpp": 903},
        ("1B-BF16", "decode"): {"llama.cpp": 725, "PyTorch": 755},
        ("135M-BF16", "decode"): {"llama.cpp": 1_027, "PyTorch": 1_044},
    },
    "Xeon": {  # on 16 threads
        ("1B-Q4_K_M", "decode"): {"llama.cpp": 85},
        ("1B-Q4_K_M", "prompt"): {"llama.cpp": 1_201},
        ("1B-Q8_0", "decode"): {"llama.cpp": 76},
        ("1B-Q8_0", "prompt"): {"llama.cpp": 1_182},
    },
}

H100_GOALS = {
    ("8B-Q4_K_M", "decode"): 400,
    ("8B-Q4_K_M", "prompt"): 20_000,
    ("8B-Q8_0", "decode"): 290,
    ("8B-BF16", "decode"): 180,
    ("8B-BF16", "prompt"): 43_000,
    ("8B-BF16", BATCH): 2_500,
    ("1B-Q4_K_M", "decode"): 1_350,
    ("1B-BF16", "decode"): 870,
    ("135M-BF16", "decode"): 1_600,
}

CPU_TARGETS = {"prompt": 1.5, "decode": 1.1}  # times llama.cpp
