import json
import random
import socket

import gguf
import numpy as np
import pytest

from hearth.configs.hardware import GIB
from hearth.services.lib.models.catalog import chat_models
from hearth.services.lib.models.choice import Machine, candidates
from tests.support.hearth_home import NOWHERE, SMALL_MODEL, VOICE, WHISPER
from tests.support.hub import running_hub

ENTRY = chat_models()["qwen2.5-coder-1.5b"]
HUB_PATH = f"{ENTRY.repo}/{ENTRY.file}"
CONTENT = random.Random(0).randbytes(300_000)


@pytest.fixture
def hub(hearth, tmp_path):
    with running_hub() as hub:
        hearth.env |= {"HF_ENDPOINT": hub.url, "HEARTH_MODELS": str(tmp_path / "models"), "HEARTH_MODEL": ""}
        hub.installed = ENTRY.location(tmp_path / "models")
        yield hub


def test_a_broken_download_leaves_no_model_and_is_resumed(hearth, hub):
    hub.files, hub.serve_until = {HUB_PATH: CONTENT}, 100_000
    assert "the download resumes" in hearth.run("pull", ENTRY.name, status=1).stderr
    assert not hub.installed.exists()
    hub.serve_until, hub.ranges = None, []
    hearth.run("pull", ENTRY.name)
    assert hub.ranges == ["bytes=100000-"]
    assert hub.installed.read_bytes() == CONTENT


def test_a_corrupted_download_does_not_replace_the_installed_model(hearth, hub):
    hub.files = {HUB_PATH: CONTENT}
    hearth.run("pull", ENTRY.name)
    hub.corrupt = True
    assert "damaged" in hearth.run("pull", "--force", ENTRY.name, status=1).stderr
    assert hub.installed.read_bytes() == CONTENT


def test_too_little_disk_is_found_before_anything_is_downloaded(hearth, hub):
    hub.files, hub.claimed_size = {HUB_PATH: CONTENT}, 10**16
    assert "Not enough disk space" in hearth.run("pull", ENTRY.name, status=1).stderr
    assert hub.ranges == []


def test_no_network_and_offline_are_told_apart(hearth, hub, shop):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        assert "No network" in hearth.run("-C", shop, "-p", "hi", status=1, env=nowhere).stderr
    assert "Hearth is offline" in hearth.run("-C", shop, "-p", "hi", "--offline", status=1).stderr


def test_a_first_run_announces_its_download_and_takes_the_next_model_if_refused(hearth, hub, shop):
    everything = [model for model in chat_models().values() if model.merit and not model.quantize]
    hub.files = dict.fromkeys((f"{model.repo}/{model.file}" for model in everything), SMALL_MODEL.read_bytes())
    hub.files |= {f"{model.repo}/{model.projector}": CONTENT for model in everything if model.projector}
    first_try = hearth.run("-C", shop, "-p", "hi", "--json", env={"HEARTH_MODELS": str(shop.parent / "other")})
    best = chat_models()[json.loads(first_try.stdout)["model"]]
    assert f"Downloading {best.name} ({best.download_mb / 1000:.1f} GB)" in first_try.stderr
    hub.files = {path: data for path, data in hub.files.items() if not path.startswith(f"{best.repo}/")}
    second_try = hearth.run("-C", shop, "-p", "hi", "--json")
    assert f"refused {best.repo} (HTTP 403). Taking the next best model." in second_try.stderr
    assert json.loads(second_try.stdout)["model"] != best.name
    hub.ranges = []
    hearth.run("-C", shop, "-p", "hi")
    assert hub.ranges == []


@pytest.mark.parametrize(
    ("machine", "best"),
    [
        (Machine(16 * GIB, 2, gpu=False), "minicpm5-2b"),
        (Machine(5 * GIB, 4, gpu=False), "qwen3.5-4b"),
        (Machine(11 * GIB, 6, gpu=False), "nanbeige4.2-3b"),
        (Machine(11 * GIB, 4, gpu=True), "qwen3.5-9b"),
        (Machine(2 * GIB, 16, gpu=True), "minicpm5-2b"),
        (Machine(int(1.6 * GIB), 4, gpu=False), "qwen3.5-2b"),
        (Machine(44 * GIB, 8, gpu=False), "qwen3.6-35b-a3b"),
        (Machine(24 * GIB, 8, gpu=True), "qwen3.8-27b"),
    ],
)
def test_the_best_model_fits_both_memory_and_speed(machine, best):
    assert candidates(machine, 4096)[0].name == best


def test_a_model_whose_licence_has_terms_is_taken_only_once_it_is_installed():
    machine, limited = Machine(int(1.6 * GIB), 4, gpu=False), chat_models()["lfm3-1.7b"]
    assert limited not in candidates(machine, 4096)
    assert candidates(machine, 4096, [limited])[0] == limited


def test_an_earlier_default_that_is_installed_stays_in_use(hearth, hub, shop):
    hearth.only_models(**{"qwen3.5-2b.gguf": SMALL_MODEL})
    for named in ((), ("-m", "tiny")):
        done = hearth.run("-C", shop, "-p", "hi", "--json", *named)
        assert (json.loads(done.stdout)["model"], "from unsloth" in done.stderr) == ("qwen3.5-2b", False)


def safetensors(tensors):
    header, data = {}, b""
    for name, values in tensors.items():
        raw = (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16).tobytes()
        header[name] = {"dtype": "BF16", "shape": values.shape, "data_offsets": [len(data), len(data) + len(raw)]}
        data += raw
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


@pytest.mark.parametrize("architecture", ["llama", "smollm3"])
def test_sharded_safetensors_are_converted_and_quantized(hearth, hub, architecture):
    rows = np.repeat(np.arange(64.0)[:, None], 64, axis=1)
    layer = {f"model.layers.0.self_attn.{name}_proj.weight": rows for name in "qkvo"}
    layer |= {f"model.layers.0.mlp.{name}_proj.weight": rows for name in ("gate", "up", "down")}
    norms = ("model.norm", "model.layers.0.input_layernorm", "model.layers.0.post_attention_layernorm")
    rest = {f"{name}.weight": np.full(64, 0.5) for name in norms} | {"model.embed_tokens.weight": rows[:3]}
    config = {"model_type": architecture, "num_hidden_layers": 1, "hidden_size": 64, "intermediate_size": 64}
    config |= {"num_attention_heads": 2, "max_position_embeddings": 64, "rms_norm_eps": 1e-5, "vocab_size": 3}
    vocabulary = {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]}
    files = {
        "config.json": config,
        "tokenizer.json": {"model": vocabulary, "pre_tokenizer": {"type": "ByteLevel"}},
        "tokenizer_config.json": {"chat_template": "{{ messages }}"},
        "model.safetensors.index.json": {"weight_map": {"x": "1.safetensors", "y": "2.safetensors"}},
    }
    files = {name: json.dumps(value).encode() for name, value in files.items()}
    files |= {"1.safetensors": safetensors(layer), "2.safetensors": safetensors(rest)}
    if architecture == "smollm3":
        files |= {"tokenizer_config.json": b'{"bos_token": null}', "chat_template.jinja": b"{{ messages }}"}
    hub.files = {f"{chat_models()['smollm2-135m'].repo}/{name}": data for name, data in files.items()}

    reader = gguf.GGUFReader(hearth.json("pull", "smollm2-135m")["path"])
    tensors = {t.name: gguf.dequantize(t.data, t.tensor_type) for t in reader.tensors}
    assert np.rint(tensors["blk.0.attn_q.weight"][:4, 0]).tolist() == [0, 16, 1, 17]  # halves became neighbours
    assert np.rint(tensors["blk.0.attn_v.weight"][:4, 0]).tolist() == [0, 1, 2, 3]
    assert tensors["output_norm.weight"][0] == 0.5
    assert gguf.GGMLQuantizationType.Q8_0 in {tensor.tensor_type for tensor in reader.tensors}
    assert reader.fields["tokenizer.chat_template"].contents() == "{{ messages }}"
    assert reader.fields["general.architecture"].contents() == architecture
    assert not (hub.installed.parent / ".partial" / "smollm2-135m").exists()


def test_any_hub_file_is_pulled_used_made_the_default_and_removed(hearth, hub, shop):
    hub.files = {"someone/Thing-GGUF/q8/Thing-Q8.gguf": SMALL_MODEL.read_bytes()}
    del hearth.env["HEARTH_MODEL"]
    assert hearth.json("pull", "someone/Thing-GGUF:q8/Thing-Q8.gguf")["name"] == "thing-q8"
    hearth.run("models", "default", "thing-q8")
    assert "thing-q8 (default)" in hearth.run("models").stdout
    assert hearth.json("-C", shop, "-p", "hi", env={"HEARTH_AGENT_TOOLS": "false"})["model"] == "thing-q8"
    hearth.run("models", "remove", "thing-q8")
    assert (list(hub.installed.parent.glob("*.gguf")), hearth.json("config", "get", "model")["value"]) == ([], "")
    assert "OWNER/REPOSITORY:FILE" in hearth.run("pull", "someone/Thing-GGUF:../x.gguf", status=2).stderr


def test_a_folder_of_all_that_is_needed_serves_a_device_without_a_network(hearth, shop, tmp_path):
    hearth.env["HF_ENDPOINT"] = NOWHERE
    hearth.run("pull", "--all-needed", "--to", tmp_path / "stick")
    device = {"HEARTH_MODELS": str((tmp_path / "stick").rename(tmp_path / "device")), "HEARTH_MODEL": ""}
    assert {path.name for path in (tmp_path / "device").iterdir()} == {"minilm", "smollm2-135m.gguf", VOICE, WHISPER}
    answer = hearth.json("-C", shop, "-p", "How is the tax added?", "--offline", env=device)
    assert (answer["model"], bool(answer["sources"])) == ("smollm2-135m", True)


def test_models_are_filtered_by_memory_and_role(hearth):
    small = {model["name"]: model for model in hearth.json("models", "--vram", "4", "--role", "vision")["models"]}
    assert "qwen3.5-4b" in small
    assert all(model["memory_mb"] <= 4000 and "vision" in model["roles"] for model in small.values())
    assert "qwen3.8-27b" in hearth.run("pull", "--list").stdout
    assert hearth.json("models", "default", "small")["default"] == "qwen3.5-4b"


def test_models_lists_what_is_installed(hearth):
    installed = {model["name"] for model in hearth.json("models")["models"] if model["installed"]}
    assert {"smollm2-135m", "minilm"} <= installed
    assert "Did you mean 'smollm2-135m'" in hearth.run("pull", "smollm-135", status=2).stderr
