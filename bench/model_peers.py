"""PyTorch's and ONNX Runtime's ways to run the example models, each given its best. models.py times the fastest of a peer's."""

import argparse
import copy
import importlib.util
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file

Array = Any
Way = Callable[[Array], Array]  # from an input on the host to a result there


@dataclass
class Peer:
    weights: Path  # which Tenon reads too
    input: Callable[[int], Array]  # for a batch size
    tolerance: float
    ways: dict[str, list[Way]]


def find_weights(model: Any, repository: str, folder: Path, options: argparse.Namespace) -> Path:
    """Give a new model its trained weights, or else random ones in which no bias or statistic is trivial."""
    if options.random:
        for tensor in model.state_dict().values():
            if tensor.dim() == 1:
                tensor += torch.rand_like(tensor) * 0.4 - 0.2
        path = folder / f"{type(model).__name__}.safetensors"
        save_file(model.state_dict(), path)
        return path
    path = download(repository, "model.safetensors")
    trained = load_file(path)
    model.load_state_dict({name: trained[name] for name in model.state_dict()})
    return path


def download(repository: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, name))


def has_onnx(device: str) -> bool:
    """ONNX Runtime is a peer on the CPU only."""
    missing = [name for name in ("onnx", "onnxruntime") if not importlib.util.find_spec(name)]
    if device == "cpu" and missing:
        print(f"ONNX Runtime is left out, for want of the package {missing[0]}")
    return device == "cpu" and not missing


def session(path: Path, threads: int) -> Any:
    import onnxruntime

    settings = onnxruntime.SessionOptions()  # every graph optimisation is on by default
    settings.intra_op_num_threads = threads
    # OpenMP has bound this thread to one core, which the session's own threads would inherit.
    if threads > 1:
        settings.add_session_config_entry("session.intra_op_thread_affinities", ";".join(str(i + 1) for i in range(1, threads)))
    return onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])


def torch_ways(device: str, forwards: list[Any], options: argparse.Namespace) -> dict[str, list[Way]]:
    ways: dict[str, list[Way]] = {"PyTorch": [partial(run_torch, device, forward) for forward in forwards]}
    if options.compile:
        compiled = (torch.compile(forward, mode="reduce-overhead", dynamic=False) for forward in forwards)
        ways["torch.compile"] = [partial(run_torch, device, forward) for forward in compiled]
    return ways


def run_torch(device: str, forward: Callable[[Array], Array], x: Array) -> Array:
    with torch.inference_mode():
        return forward(torch.from_numpy(x).to(device)).cpu().numpy()


def minilm(folder: Path, device: str, options: argparse.Namespace) -> Peer:
    from transformers import BertConfig, BertModel

    torch.manual_seed(0)
    config = BertConfig(hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536)
    model = BertModel(config, add_pooling_layer=False).eval()
    weights = find_weights(model, "sentence-transformers/all-MiniLM-L6-v2", folder, options)
    model.to(device)

    # No sentence is padded, so the peers may leave out the mask.
    def embed(ids: Array) -> Array:
        return torch.nn.functional.normalize(model(input_ids=ids).last_hidden_state.mean(1))

    def run_onnx(graph: Any, ids: Array) -> Array:
        ids = ids.astype(np.int64)
        sums = graph.run(None, {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)})[0].sum(1)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    ways = torch_ways(device, [embed], options)
    if not options.random and has_onnx(device):
        from onnxruntime.transformers.optimizer import optimize_model

        published, fused = download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), folder / "fused.onnx"
        optimize_model(str(published), "bert", num_heads=12, hidden_size=384, opt_level=0).save_model_to_file(str(fused))
        ways["ONNX Runtime"] = [partial(run_onnx, session(path, options.threads)) for path in (published, fused)]
    rng = np.random.default_rng(0)
    return Peer(weights, lambda batch: rng.integers(1000, config.vocab_size, (batch, options.tokens), np.int32), 1e-4, ways)


def fold_batch_norms(model: Any) -> Any:
    model = copy.deepcopy(model)
    for parent in list(model.modules()):
        children = list(parent.named_children())
        for (conv_name, conv), (norm_name, norm) in zip(children, children[1:]):
            if isinstance(norm, torch.nn.BatchNorm2d):
                setattr(parent, conv_name, torch.nn.utils.fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, torch.nn.Identity())
    return model


def resnet(folder: Path, device: str, options: argparse.Namespace) -> Peer:
    from torchvision.models import resnet18  # timm's has the same layers, under the same names

    torch.manual_seed(0)
    model = resnet18().eval()
    weights = find_weights(model, "timm/resnet18.a1_in1k", folder, options)

    def in_layout(layout: Any) -> Callable[[Array], Array]:
        folded = fold_batch_norms(model).to(device, memory_format=layout)
        return lambda x: folded(x.contiguous(memory_format=layout))

    ways = torch_ways(device, [in_layout(torch.contiguous_format), in_layout(torch.channels_last)], options)
    if has_onnx(device):
        path = folder / "resnet.onnx"
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(model, (torch.zeros(1, 3, 224, 224),), path, input_names=["x"], dynamic_axes={"x": {0: "n"}}, dynamo=False)
        graph = session(path, options.threads)
        ways["ONNX Runtime"] = [lambda x: graph.run(None, {"x": x})[0]]
    rng = np.random.default_rng(0)
    return Peer(weights, lambda batch: rng.standard_normal((batch, 3, 224, 224), np.float32), 1e-3, ways)


MODELS = {"minilm": minilm, "resnet": resnet}
