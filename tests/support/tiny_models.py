"""Real architectures with random weights and a token for each byte. They write nonsense, at once."""

import gguf
import numpy as np
from gguf.vocab import bytes_to_unicode

WIDTH, HEADS, HEAD, LAYERS, WINDOW = 64, 2, 32, 4, 32
CONTROL = ["<|im_start|>", "<|im_end|>", "<think>", "</think>", "<tool_call>", "</tool_call>"]
CONTROL += ["<function", "</function>", "<param", "</param>", "<|tool_call_start|>", "<|tool_call_end|>"]
# How each form writes `call`, which has a name and arguments.
CALLS = {
    "json": '<tool_call>\n{"name": "{{ call.name }}", "arguments": {{ call.arguments | tojson }}}\n</tool_call>',
    "xml": "<tool_call>\n<function={{ call.name }}>\n{% for key, value in call.arguments.items() %}"
    "<parameter={{ key }}>\n{{ value }}\n</parameter>\n{% endfor %}</function>\n</tool_call>",
    "minicpm": '<function name="{{ call.name }}">{% for key, value in call.arguments.items() %}'
    '<param name="{{ key }}">{{ value }}</param>{% endfor %}</function>',
    "python": "<|tool_call_start|>[{{ call.name }}({% for key, value in call.arguments.items() %}"
    "{{ key }}={{ value | tojson }}{{ '' if loop.last else ', ' }}{% endfor %})]<|tool_call_end|>",
}


def template(form):
    """As Qwen3.5's does, it shows the thinking tags of a reply only until the user speaks again."""
    return (
        "{% set asked = namespace(at=0) %}{% for m in messages %}{% if m.role == 'user' %}"
        "{% set asked.at = loop.index %}{% endif %}{% endfor %}{% if tools %}Tools: {{ tools | tojson }}{% endif %}"
        "{% for m in messages %}<|im_start|>{{ m.role }}{{ '\\n' }}"
        "{% if m.role == 'assistant' and loop.index > asked.at %}<think></think>{% endif %}{{ m.content }}"
        "{% for one in m.tool_calls or [] %}{% set call = one.function %}" + CALLS.get(form, form) + "{% endfor %}"
        "<|im_end|>{% endfor %}<|im_start|>assistant\n<think>{% if not enable_thinking %}</think>{% endif %}"
    )


def _attention(queries=1):
    shapes = {"attn_q": (HEADS * HEAD * queries, WIDTH), "attn_output": (WIDTH, HEADS * HEAD)}
    return shapes | {"attn_k": (HEAD, WIDTH), "attn_v": (HEAD, WIDTH), "attn_q_norm": (HEAD,), "attn_k_norm": (HEAD,)}


def _qwen35(writer):
    """Gated delta layers, and every second one attends."""
    writer.add_head_count_kv(1)
    writer.add_rope_dimension_sections([4, 4, 8, 0])
    writer.add_full_attention_interval(2)
    sizes = {"conv_kernel": 4, "inner_size": WIDTH, "state_size": HEAD, "time_step_rank": HEADS, "group_count": HEADS}
    for key, size in sizes.items():
        writer.add_uint32(f"qwen35.ssm.{key}", size)
    delta = {"attn_qkv": (3 * WIDTH, WIDTH), "attn_gate": (WIDTH, WIDTH), "ssm_conv1d": (3 * WIDTH, 4)}
    delta |= {"ssm_beta": (HEADS, WIDTH), "ssm_alpha": (HEADS, WIDTH), "ssm_norm": (HEAD,), "ssm_out": (WIDTH, WIDTH)}
    delta |= {"ssm_dt.bias": (HEADS,), "ssm_a": (HEADS,)}
    return [layer | {"post_attention_norm": (WIDTH,)} for layer in (delta, _attention(queries=2)) * 2]


def _lfm3(writer):
    """Short convolutions, a sliding window and full attention."""
    writer.add_head_count_kv([0, 1, 0, 1])
    writer.add_shortconv_l_cache(3)
    writer.add_sliding_window(WINDOW)
    writer.add_sliding_window_pattern([False, True, False, False])
    writer.add_float32("lfm3.rope.freq_base_swa", 10000.0)
    convolution = {"shortconv.conv": (WIDTH, 3), "shortconv.in_proj": (3 * WIDTH, WIDTH)}
    convolution |= {"shortconv.out_proj": (WIDTH, WIDTH)}
    attention = _attention() | {"attn_gate": (HEADS, WIDTH)}
    return [layer | {"ffn_norm": (WIDTH,)} for layer in (convolution, attention) * 2]


def _gemma3(writer):
    """A sliding window in every second layer."""
    writer.add_head_count_kv(1)
    writer.add_sliding_window(WINDOW)
    writer.add_sliding_window_pattern(2)
    return [_attention() | dict.fromkeys(("post_attention_norm", "ffn_norm", "post_ffw_norm"), (WIDTH,))] * LAYERS


ARCHITECTURES = {"qwen35": _qwen35, "lfm3": _lfm3, "gemma3": _gemma3}


def tiny_model(path, architecture, chat_template, *, terse=False):
    """A `terse` one soon ends its reply, if it may."""
    writer, random = gguf.GGUFWriter(path, architecture), np.random.default_rng(1)
    writer.add_block_count(LAYERS)
    writer.add_context_length(16384)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(HEADS)
    writer.add_key_length(HEAD)
    writer.add_value_length(HEAD)
    writer.add_rope_dimension_count(HEAD)
    writer.add_layer_norm_rms_eps(1e-6)
    tokens = [*bytes_to_unicode().values(), "zz"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokens + CONTROL)
    writer.add_token_types([gguf.TokenType.NORMAL] * len(tokens) + [gguf.TokenType.CONTROL] * len(CONTROL))
    writer.add_token_merges(["z z"])
    writer.add_bos_token_id(len(tokens))
    writer.add_eos_token_id(len(tokens) + 1)
    writer.add_chat_template(chat_template)
    shapes = dict.fromkeys(("token_embd", "output"), (len(tokens) + len(CONTROL), WIDTH)) | {"output_norm": (WIDTH,)}
    common = dict.fromkeys(("ffn_gate", "ffn_up", "ffn_down"), (WIDTH, WIDTH)) | {"attn_norm": (WIDTH,)}
    for number, layer in enumerate(ARCHITECTURES[architecture](writer)):
        shapes |= {f"blk.{number}.{name}": shape for name, shape in (layer | common).items()}
    if architecture == "lfm3":
        shapes["rope_freqs"] = (HEAD // 2,)
    for name, shape in shapes.items():
        values = np.ones(shape) if len(shape) == 1 else random.normal(0, shape[-1] ** -0.5, shape)
        if name == "output" and terse:
            values[len(tokens) + 1] *= 30
        if name.endswith("ssm_a"):
            values *= -0.02  # it forgets slowly, so that a wrong state shows
        writer.add_tensor(name if name.endswith(("bias", "ssm_a")) else f"{name}.weight", values.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
