import pytest

from hearth.configs.errors import HearthError
from hearth.configs.textfile import decode_text
from hearth.services.agent.tools.document import Document


def appended(data, line):
    document = Document("f", data)
    return document.encoded(document.text + line)


@pytest.mark.parametrize(
    ("encoding", "start", "line"),
    [
        ("latin-1", "# -*- coding: latin-1 -*-\nx = 1\n", "# café\n"),
        ("koi8-r", "#!/usr/bin/ruby\r\n# encoding: KOI8-R\r\n# Да\r\n", "# Привет\n"),
        ("euc-jp", '<?xml version="1.0" encoding="EUC-JP"?>\n<a/>\n', "<!-- 表示 -->\n"),
        ("cp1250", '<!doctype html>\n<html>\n<meta charset="windows-1250">\n', "Łódź\n"),
        ("gbk", '<META http-equiv="Content-Type" content="text/html; charset=GBK">\n', "你好\n"),
        ("iso8859-15", '@charset "ISO-8859-15";\n', "/* € */\n"),
        ("gbk", "# 计算订单的总价，并返回结果\nx = 1\n", "# 你好\n"),
        ("cp932", "// 注文の合計を計算して表示する\nint x;\n", "// ソース\n"),
        ("cp1251", "# Считает сумму заказа и возвращает её\n", "# Привет\n"),
        ("cp1252", "it’s März\n", "€5\n"),
        ("utf-8", 'text = open(name, encoding="latin-1").read()\n', "# café\n"),
        ("utf-8", '<?xml version="1.0" encoding="utf-16"?>\n', "<é/>\n"),
        ("utf-8", '<meta charset="iso-8859-1"><p>Déjà vu, à Noël</p>\n', "é\n"),
        ("utf-8", "# coding: no-such\n", "# café\n"),
        ("utf-8-sig", "# coding: latin-1\n", "# 你好\n"),
        ("utf-32", "a\n", "é\n"),
    ],
)
def test_new_text_is_written_in_the_files_encoding(encoding, start, line):
    ending = "\r\n" if "\r" in start else "\n"
    assert decode_text(start.encode(encoding)) == start.replace("\r", "")
    assert appended(start.encode(encoding), line) == (start + line.replace("\n", ending)).encode(encoding)


@pytest.mark.parametrize(
    "text", ["© 2020\n", "€5\n", "°C", "├── a\n└── b\n", "$$$$^^^^~~~~||||", "\x1b[31mx\x1b[0m", ""]
)
def test_short_or_odd_utf8_is_taken_for_nothing_else(text):
    assert (Document("f", text.encode()).encoding, decode_text(text.encode())) == ("utf-8", text)


@pytest.mark.parametrize("data", [b"\0" * 100, b"one.txt\0two.txt\0", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"\0\1\2\3"])
def test_binary_data_is_not_text(data):
    assert decode_text(data) is None


@pytest.mark.parametrize(("encoding", "character"), [("cp1251", "é"), ("ascii", "é"), ("shift_jis", "¥")])
def test_a_character_that_the_encoding_lacks_is_refused(encoding, character):
    with pytest.raises(HearthError, match=f"saved as {encoding}, which has no '{character}'. .* convert"):
        appended(f"# coding: {encoding}\n".encode(), f"x = '{character}'\n")


def test_a_file_follows_a_declaration_that_the_edit_writes():
    text = "# coding: latin-1\nx = 'é'\n"
    assert Document("new.py").encoded(text) == text.encode("latin-1")
    for other in (text.replace("latin-1", "utf-8"), "x = 'é'\n"):
        assert Document("f.py", text.encode("latin-1")).encoded(other) == other.encode()
    page = Document("f.html", '<meta charset="cp1251">Да'.encode("cp1251"))
    assert page.encoded(f"---\n{page.text}") == b"---\n" + page.data


@pytest.mark.parametrize("data", [b"# coding: cp932\n# \xfa\x5c \x87\x90\n", "ñ ü \u0101".encode() + b"\xff\n"])
def test_bytes_that_have_two_codes_or_are_damaged_stay_as_they_were(data):
    assert appended(data, "x = 1\n") == data + b"x = 1\n"
