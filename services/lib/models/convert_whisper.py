"""Whisper's safetensors to CTranslate2's format at 8 bits, without torch."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

from hearth.configs.errors import Code, HearthError

_TYPES = {"F32": np.float32, "F16": np.float16, "BF16": np.uint16}
_TIMESTAMP_STEP = 0.02


def to_ctranslate2(source: Path, target: Path) -> None:
    try:
        config = json.loads((source / "config.json").read_bytes())
        if (generation := source / "generation_config.json").exists():
            config |= json.loads(generation.read_bytes())
        sizes = (config[f"{half}_{what}"] for half in ("encoder", "decoder") for what in ("layers", "attention_heads"))
        spec = WhisperSpec(*sizes)
        _Weights(source).fill(spec)
        tokens = _vocabulary(source, config["vocab_size"])
        spec.register_vocabulary(tokens)
        spec.config.suppress_ids = config.get("suppress_tokens") or []
        spec.config.suppress_ids_begin = config.get("begin_suppress_tokens") or []
        spec.config.lang_ids = list(range(tokens.index("<|startoftranscript|>") + 1, tokens.index("<|translate|>")))
        spec.config.alignment_heads = config.get("alignment_heads") or []
        spec.validate()
    except (FileNotFoundError, KeyError, TypeError, ValueError) as error:
        raise HearthError(
            f"{source} holds no whole Whisper model ({type(error).__name__}: {str(error)[:100]}). "
            "It needs config.json, tokenizer.json and the safetensors.",
            Code.BAD_MODEL,
        ) from None
    spec.optimize("int8")
    target.mkdir(parents=True, exist_ok=True)
    spec.save(str(target))


def _vocabulary(source: Path, size: int) -> list[str]:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    numbers = tokenizer["model"]["vocab"] | {added["content"]: added["id"] for added in tokenizer["added_tokens"]}
    tokens = sorted(numbers, key=numbers.get)[:size]
    # Older tokenizers leave out the timestamps, which come last.
    return tokens + [f"<|{step * _TIMESTAMP_STEP:.2f}|>" for step in range(size - len(tokens))]


class _Weights:
    def __init__(self, source: Path) -> None:
        self._tensors: dict[str, LocalTensor] = {}
        for shard in sorted(source.glob("*.safetensors")):
            with SafetensorsLocal(shard) as found:
                self._tensors |= {name.removeprefix("model."): tensor for name, tensor in found.items()}

    def fill(self, spec: Any) -> None:
        for half, name in ((spec.encoder, "encoder"), (spec.decoder, "decoder")):
            half.position_encodings.encodings = self._read(f"{name}.embed_positions.weight")
            self._norm(half.layer_norm, f"{name}.layer_norm")
            for number, layer in enumerate(half.layer):
                at = f"{name}.layers.{number}"
                self._attention(layer.self_attention, f"{at}.self_attn", ("qkv",))
                if half is spec.decoder:
                    self._attention(layer.attention, f"{at}.encoder_attn", ("q", "kv"))
                self._linear(layer.ffn.linear_0, f"{at}.fc1")
                self._linear(layer.ffn.linear_1, f"{at}.fc2")
                self._norm(layer.ffn.layer_norm, f"{at}.final_layer_norm")
        self._linear(spec.encoder.conv1, "encoder.conv1")
        self._linear(spec.encoder.conv2, "encoder.conv2")
        spec.decoder.embeddings.weight = spec.decoder.projection.weight = self._read("decoder.embed_tokens.weight")

    def _read(self, name: str) -> NDArray[np.float32]:
        tensor = self._tensors[name]
        values = np.array(tensor.mmap_bytes()).view(_TYPES[tensor.dtype]).reshape(tensor.shape)
        if tensor.dtype == "BF16":  # the upper half of a float32
            return (values.astype(np.uint32) << 16).view(np.float32)
        return values.astype(np.float32, copy=False)

    def _norm(self, spec: Any, name: str) -> None:
        spec.gamma, spec.beta = self._read(f"{name}.weight"), self._read(f"{name}.bias")

    def _linear(self, spec: Any, *names: str) -> None:
        """Several are stacked into one. Whisper's keys have no bias."""
        weights = [self._read(f"{name}.weight") for name in names]
        biases = [
            self._read(f"{name}.bias") if f"{name}.bias" in self._tensors else np.zeros(len(weight), np.float32)
            for name, weight in zip(names, weights, strict=True)
        ]
        spec.weight, spec.bias = np.concatenate(weights), np.concatenate(biases)

    def _attention(self, spec: Any, name: str, stacks: tuple[str, ...]) -> None:
        for linear, letters in zip(spec.linear[:-1], stacks, strict=True):
            self._linear(linear, *(f"{name}.{letter}_proj" for letter in letters))
        self._linear(spec.linear[-1], f"{name}.out_proj")
        self._norm(spec.layer_norm, f"{name}_layer_norm")
