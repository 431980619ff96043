"""Llama-family safetensors to a quantized GGUF, one tensor in memory at a time and without torch."""

import ctypes
import json
import os
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

from hearth.configs import hardware
from hearth.configs.errors import Code, HearthError, disk_full
from hearth.services.lib.models import native

_TYPES = {
    "F32": (np.float32, gguf.GGMLQuantizationType.F32),
    "F16": (np.float16, gguf.GGMLQuantizationType.F16),
    "BF16": (np.uint16, gguf.GGMLQuantizationType.BF16),  # numpy has no such type; the bits are copied as they are
}
# llama.cpp names each way of splitting text before BPE. These are told apart by their steps in tokenizer.json.
_PRE_TOKENIZERS = {("Digits", "ByteLevel"): "smollm", ("Split", "ByteLevel"): "llama-bpe", ("ByteLevel",): "gpt-2"}
# SmolLM3 has Llama's tensors, but every fourth layer has no rotary positions, which llama.cpp knows by the name.
_ARCHITECTURES = ("llama", "smollm3")
VISION_TENSORS = ("model.vision_model.", "model.connector.")


def _unsupported(what: str) -> HearthError:
    return HearthError(f"Hearth cannot convert a model with {what}. Use a GGUF of it with -m.", Code.BAD_MODEL)


def to_gguf(source: Path, target: Path, name: str, progress: Callable[[int, int], None]) -> None:
    config = json.loads((source / "config.json").read_bytes())
    if config.get("model_type") == "idefics3":
        config = config["text_config"]
    if config.get("model_type") not in _ARCHITECTURES:
        raise _unsupported(f"the architecture '{config.get('model_type')}'")
    if config.get("rope_scaling"):
        raise _unsupported("scaled rotary positions")
    writer = gguf.GGUFWriter(target, config["model_type"])
    try:
        writer.add_name(name)
        _add_shape(writer, config)
        _add_vocabulary(writer, source, config)
        _write_tensors(writer, source, config, progress)
    except OSError as error:
        # numpy reports a short write without an errno.
        raise disk_full(target) if error.errno is None else error from None
    finally:
        writer.close()


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads", heads))
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(config.get("rope_theta", 10000.0))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def _add_vocabulary(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    splitter = tokenizer.get("pre_tokenizer") or {}
    steps = tuple(step.get("type") for step in splitter.get("pretokenizers", [splitter]))
    if tokenizer["model"].get("type") != "BPE" or steps not in _PRE_TOKENIZERS:
        raise _unsupported("a tokenizer other than byte-level BPE")
    tokens = [(f"[PAD{number}]", gguf.TokenType.UNUSED) for number in range(config["vocab_size"])]
    for text, number in tokenizer["model"]["vocab"].items():
        tokens[number] = (text, gguf.TokenType.NORMAL)
    for added in tokenizer.get("added_tokens", []):
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_PRE_TOKENIZERS[steps])
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    special = gguf.SpecialVocab(source, load_merges=True)
    if config["model_type"] == "smollm3":  # llama.cpp would start each prompt as Llama 3's, whose tokenizer this is
        special.add_special_token["bos"] = False
    special.add_to_gguf(writer, quiet=True)


def _write_tensors(
    writer: gguf.GGUFWriter, source: Path, config: dict[str, Any], progress: Callable[[int, int], None]
) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    tensors: dict[str, LocalTensor] = {}
    for shard in sorted(source.glob("*.safetensors")):
        with SafetensorsLocal(shard) as found:
            for original, tensor in found.items():
                if original.endswith("rotary_emb.inv_freq"):  # llama.cpp computes these
                    continue
                if original.startswith(VISION_TENSORS):
                    continue
                name = names.get_name(original.replace("text_model.", ""), try_suffixes=(".weight", ".bias"))
                if name is None or tensor.dtype not in _TYPES:
                    raise _unsupported(f"the {tensor.dtype} tensor {original}")
                tensors[name] = tensor
    for name, tensor in tensors.items():
        stored, kind = _TYPES["F32" if len(tensor.shape) == 1 else tensor.dtype]
        size = int(np.prod(tensor.shape)) * np.dtype(stored).itemsize
        writer.add_tensor_info(name, tensor.shape, np.dtype(stored), size, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    done, total = 0, sum(tensor.data_range.size for tensor in tensors.values())
    for name, tensor in tensors.items():
        writer.write_tensor_data(_values(name, tensor, config))
        done += tensor.data_range.size
        progress(done, total)


def _as_stored(tensor: LocalTensor) -> NDArray[Any]:
    return np.asarray(tensor.mmap_bytes()).view(_TYPES[tensor.dtype][0]).reshape(tensor.shape)


def as_float32(tensor: LocalTensor) -> NDArray[Any]:
    values = _as_stored(tensor)
    return (values.astype(np.uint32) << 16).view(np.float32) if tensor.dtype == "BF16" else values.astype(np.float32)


def _values(name: str, tensor: LocalTensor, config: dict[str, Any]) -> NDArray[Any]:
    values = as_float32(tensor) if len(tensor.shape) == 1 else _as_stored(tensor)  # norms and biases must be 32-bit
    if ".attn_q." in name or ".attn_k." in name:
        # Transformers rotates the two halves of a head against each other; llama.cpp rotates neighbours.
        heads = config["num_attention_heads"]
        heads = config.get("num_key_value_heads", heads) if ".attn_k." in name else heads
        halves = values.reshape(heads, 2, values.shape[0] // heads // 2, *values.shape[1:])
        values = halves.swapaxes(1, 2).reshape(values.shape)
    return values


def quantize(source: Path, target: Path, kind: str) -> None:
    parameters = llama_cpp.llama_model_quantize_default_params()
    parameters.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}")
    parameters.nthread = hardware.physical_cores()
    # In a thread, so that Ctrl-C is heard during the minute that this can take.
    arguments: tuple[Any, ...] = (os.fsencode(source), os.fsencode(target), ctypes.pointer(parameters))
    if ThreadPoolExecutor(1).submit(llama_cpp.llama_model_quantize, *arguments).result():
        full = shutil.disk_usage(target.parent).free < 2**24
        target.unlink(missing_ok=True)
        raise disk_full(target) if full else HearthError(f"Quantizing failed: {native.take_errors()}", Code.BAD_MODEL)
