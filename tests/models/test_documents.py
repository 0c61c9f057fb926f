import pytest

from models.documents import read_document
from models.errors import UserError


def read(path, content):
    path.write_bytes(content)
    return read_document(path, dict[str, int], "mend it")


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.json", '\ufeff{\r\n"é": 3.0}\r\n'), ("a.json", '{"é": "3"}'), ("A.TOML", '\ufeff# note\r\n"é" = 3')],
)
def test_what_windows_and_converters_write_is_read(tmp_path, name, text):
    assert read(tmp_path / name, text.encode()) == {"é": 3}


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.json", '{"é": 1,\r\n "ü": NaN}'.encode(), r"line 2, column 7: 'NaN}'"),
        ("a.json", b"// a note\n{}", "line 1, column 1: '// a note"),
        ("a.json", b'{"a": 1,\n}', "trailing comma.*line 2"),
        ("a.json", "{}".encode("utf-16"), "not UTF-8"),
        ("a.toml", b"a = 1\nb =", "end of document"),
        ("a.toml", b"\r\n", "is empty; mend it"),
    ],
)
def test_a_fault_is_named_and_placed(tmp_path, name, content, words):
    with pytest.raises(UserError, match=words):
        read(tmp_path / name, content)
