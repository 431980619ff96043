"""Which files stay out of the index, and what the others are for."""

import re

from hearth.configs.settings import Index
from hearth.services.lib.codeindex.schema import Role
from hearth.services.lib.files.credentials import is_secret_name
from hearth.services.lib.syntax import notebook
from hearth.services.lib.syntax.languages import Language, is_code, is_test, suffix_of

_LOCK_NAME = re.compile(r".*\.lockb?|.*-lock\.(?:json|ya?ml)|npm-shrinkwrap\.json|go\.sum|pylock\..*toml")
_GENERATED_NAME = re.compile(r".*[.-]min\.(?:js|css|mjs)|.*_pb2(?:_grpc)?\.pyi?|.*\.pb\.(?:go|cc|h)")
_EDITOR_NAME = re.compile(r".*~|\.#.*|#.*#|\..*\.sw[a-p]|\.ds_store|\._.*")
_BY_SUFFIX = {
    suffix: reason
    for reason, suffixes in {
        "translation": ".po .pot .mo .xlf .xliff .arb .resx .strings",
        "generated": ".map .svg .snap .log .csv .tsv .ndjson .geojson .orig .rej",
        "binary": """.png .jpg .jpeg .gif .webp .ico .bmp .pdf .zip .gz .xz .bz2 .zst .tar .whl .jar .class .pyc
            .so .dll .dylib .o .a .exe .wasm .woff .woff2 .ttf .otf .eot .mp3 .mp4 .wav .ogg .flac
            .mov .db .sqlite .sqlite3 .gguf .onnx .safetensors .pt .npy .npz .pkl .parquet""",
    }.items()
    for suffix in suffixes.split()
}
_TRANSLATION_PATH = re.compile(r"(?:^|/)(?:locales?|i18n|l10n|translations)/(?:.*/)?[^/]+\.(?:json|ya?ml|properties)$")
_GENERATED_MARK = re.compile(r"@generated\b|Code generated .* DO NOT EDIT")
_DATA_BYTES = 128 * 1024

_EXAMPLE_PATH = re.compile(r"(?:^|/)(?:examples?|samples?|demos?|docs?|bench(?:es|marks?)?|vendor|third_party)/")


def most_bytes(path: str, settings: Index) -> int:
    limit = settings.max_file_kilobytes * 1024
    return max(limit, notebook.MAX_BYTES) if notebook.is_notebook(path) else limit


def skipped_by_name(path: str) -> str | None:
    name = path.rpartition("/")[2].lower()
    if is_secret_name(name):
        return "secret"
    if _LOCK_NAME.fullmatch(name):
        return "lock file"
    if _GENERATED_NAME.fullmatch(name):
        return "minified" if "min." in name else "generated"
    if _EDITOR_NAME.fullmatch(name):
        return "editor file"
    return _BY_SUFFIX.get(suffix_of(name)) or ("translation" if _TRANSLATION_PATH.search(path) else None)


def skipped_by_content(text: str, role: Role) -> str | None:
    if text.lstrip().startswith("-----BEGIN") and "PRIVATE KEY" in text[:200]:
        return "secret"
    # Prose is often saved with a paragraph to a line.
    if len(text) > 2000 and len(text) / (text.count("\n") + 1) > (5000 if role is Role.PROSE else 400):
        return "minified"
    if _GENERATED_MARK.search(text, 0, 300) or (role is Role.DATA and len(text) > _DATA_BYTES):
        return "generated"
    return None


def role_of(path: str, language: Language) -> Role:
    if not is_code(language):
        return Role.PROSE if language.name in ("markdown", "rst", "text") else Role.DATA
    if is_test(path):
        return Role.TEST
    return Role.EXAMPLE if _EXAMPLE_PATH.search(path) else Role.CODE
