"""A text file as plain lines, which is written back in the form that it was saved in."""

import codecs
import re
import stat
from collections import Counter
from pathlib import Path

from hearth.configs.errors import Code, HearthError
from hearth.configs.textfile import declared_encoding, encoding_of, plain_ends
from hearth.services.agent.tools.comparing import LineMatcher

MAX_FILE_BYTES = 8 * 2**20
_UTF8_UNLESS_DECLARED = (".py", ".rb", ".xml")
_LINE_END = re.compile(r"\r\r\n|\r\n|\r|\n")


def lines_of(text: str) -> list[str]:
    """With their ends. Unlike `splitlines`, a form feed ends no line."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def shared_ends(old: list[str], new: list[str]) -> tuple[int, int]:
    """How many lines are the same at the start, and then at the end."""
    most = min(len(old), len(new))
    first = next((at for at in range(most) if old[at] != new[at]), most)
    return first, next((at for at in range(most - first) if old[-1 - at] != new[-1 - at]), most - first)


def load(path: Path, name: str, *, opaque: bool = False) -> "Document":
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        kind = "a folder. List it with tree" if path.is_dir() else "not a regular file. Name one that is"
        raise HearthError(f"{name} is {kind}.")
    if status.st_size > MAX_FILE_BYTES:
        raise HearthError(f"{name} is over {MAX_FILE_BYTES >> 20} MB. Use shell, with head or sed.", Code.TOO_LARGE)
    return Document(name, path.read_bytes(), opaque=opaque)


class Document:
    def __init__(self, name: str, data: bytes = b"", *, opaque: bool = False) -> None:
        """An `opaque` one has no text, and may be binary. It can be moved or copied, but not edited."""
        self.name, self.data = name, data
        self.encoding = encoding_of(b"" if opaque else data) or ""
        if not self.encoding:
            raise HearthError(f"{name} is not text, or is damaged. Use inspect to learn what it is.")
        if self.encoding in ("utf-16", "utf-32"):  # these would write the machine's byte order, not the file's
            self.encoding += "-le" if data.startswith(codecs.BOM_UTF16_LE) else "-be"
        whole = "" if opaque else data.decode(self.encoding)
        body = whole.lstrip("\ufeff")
        self._head, raw = whole[: len(whole) - len(body)], body.rstrip("\x1a")
        self._tail = body[len(raw) :]
        self._ends = _LINE_END.findall(raw)
        self.text = plain_ends(raw)

    def encoded(self, text: str) -> bytes:
        if text == self.text:
            return self.data
        usual = Counter(self._ends).most_common(1)[0][0] if self._ends else "\n"
        raw = self._with_own_ends(text, usual) if len(set(self._ends)) > 1 else text.replace("\n", usual)
        whole, encoding = self._head + raw + self._tail, self._encoding_for(text)
        data = whole.encode(encoding, "replace")
        # Read back, since a codec may also write a look-alike: Shift-JIS makes a backslash of a yen sign.
        if (written := data.decode(encoding)) != whole:
            character = next(wanted for wanted, got in zip(whole, written, strict=False) if wanted != got)
            raise HearthError(
                f"{self.name} is saved as {encoding}, which has no {character!r}. "
                "Write it as an escape, or convert the file to UTF-8 first."
            )
        return self._with_own_bytes(data) if encoding == self.encoding else data

    def _encoding_for(self, text: str) -> str:
        """The file's own, unless `text` declares another than the file did."""
        old, new = (declared_encoding(one.encode(errors="replace")) for one in (self.text, text))
        if old == new or self._head or self.encoding.startswith("utf-16"):
            return self.encoding
        if new:
            return codecs.lookup(new).name
        return "utf-8" if self.name.endswith(_UTF8_UNLESS_DECLARED) else self.encoding

    def _with_own_ends(self, text: str, usual: str) -> str:
        """In a file of mixed line ends, each line that stays, changed or not, keeps its own."""
        new, ends = lines_of(text), dict[int, str]()
        for _, a, a_end, b, b_end in LineMatcher(lines_of(self.text), new).get_opcodes():
            ends.update(zip(range(b, b_end), self._ends[a:a_end], strict=False))
        return "".join(line.replace("\n", ends.get(number, usual)) for number, line in enumerate(new))

    def _with_own_bytes(self, data: bytes) -> bytes:
        """Shift-JIS and Big5 have two codes for some characters. A line that stays keeps those that it had."""
        again = self.data.decode(self.encoding).encode(self.encoding, "replace")
        if again == self.data:
            return data
        own = dict(zip(again.splitlines(keepends=True), self.data.splitlines(keepends=True), strict=False))
        return b"".join(own.get(line, line) for line in data.splitlines(keepends=True))
