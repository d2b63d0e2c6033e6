import gzip
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collectors.framing.encoding import decode, decode_again, first_mark
from collectors.model.format import Framing, Settings
from collectors.transports.files.transport import file_transport
from collectors.transports.kafka.messages import records_of
from tests.support.following import Follower, append, plain_format

# In GB18030 the second byte of 運 is a backslash, and in UTF-16 one byte of 上 is a newline.
LINES = ["select '订单運'", "from 上海.t", "where a = '𠀀'"]
TEXT = "".join(f"{line}\r\n" for line in LINES)
SAVED_AND_SET = [
    ("utf-8", "utf-8"),
    ("utf-8-sig", "utf-8"),
    *((name, name) for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030")),
]


def format_in(encoding, framing=Framing.LINES, **declared):
    format = plain_format(framing, **declared)
    format.settings = Settings(encoding=encoding)
    return format


def follow(path, *arguments, **declared):
    return Follower(file_transport(str(path), format_in(*arguments, **declared)))


@pytest.mark.parametrize(("saved", "encoding"), SAVED_AND_SET)
def test_a_log_that_grows_byte_by_byte_gives_each_line_once(tmp_path, saved, encoding):
    source, seen = follow(tmp_path, encoding), []
    for byte in TEXT.encode(saved):
        append(tmp_path / "app.log", bytes([byte]))
        seen += source.texts()
    assert (seen, source.problems) == (LINES, [])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(("saved", "encoding"), SAVED_AND_SET)
def test_whole_files_and_messages_are_read_in_the_encoding_that_is_set(tmp_path, saved, encoding, pack):
    data = pack(TEXT.encode(saved))
    append(tmp_path / "a.sql", data)
    assert follow(tmp_path, encoding, Framing.WHOLE).texts() == [TEXT.replace("\r", "")]
    message = Mock(value=lambda: data, headers=list)
    assert [record.text for record in records_of(message, format_in(encoding))] == LINES


@pytest.mark.parametrize(("saved", "encoding"), [("utf-16", "utf-8"), ("utf-16-be", "utf-8"), ("utf-8", "utf-16")])
def test_a_log_in_an_encoding_of_another_width_waits_for_the_key(tmp_path, saved, encoding):
    append(tmp_path / "app.log", TEXT.encode(saved))
    source = follow(tmp_path, encoding)
    assert source.texts() == []
    [problem] = source.problems
    assert "app.log" in problem
    assert "set `encoding`" in problem
    source.transport = follow(tmp_path, saved).transport
    assert source.texts() == LINES


def test_a_file_that_does_not_fit_holds_back_those_that_belong_with_it(tmp_path):
    append(tmp_path / "a.csv", "one\n")
    append(tmp_path / "b.csv", "one\npreços\n".encode("cp1252"))
    source = follow(tmp_path, "utf-8", Framing.WHOLE, together=True)
    assert source.texts() == []
    assert "b.csv cannot be read: at line 2, it is not utf-8 text" in source.problems[0]


def test_a_message_in_utf16_is_kept_as_one_record_with_all_its_bytes():
    message = Mock(value=lambda: TEXT.encode("utf-16"), headers=list)
    [record] = records_of(message, format_in("utf-8", Framing.JSON))
    assert first_mark(record.text) is not None
    assert decode_again(record.text, "utf-8", "utf-16") == TEXT


@given(st.binary(), st.sampled_from(["utf-8", "cp1252", "ascii"]))
def test_misread_text_gives_its_bytes_back(data, was):
    assert decode_again(decode(data, was), was, "latin-1") == data.decode("latin-1")
