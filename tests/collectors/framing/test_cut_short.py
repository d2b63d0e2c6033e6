import bz2
import gzip
import io

import pytest

from collectors.framing.compression import zstd
from collectors.framing.content import Content
from collectors.model.format import Framing
from collectors.transports.files.cursors import Cursor, resume
from collectors.transports.files.listing import File
from collectors.transports.files.reading import FileReader
from collectors.transports.files.stores import Stamp

TEXTS = {
    Framing.LINES: ("", "line {} of the log\n"),
    Framing.JSON: ("", '{{"id": {}, "sql": "select 1"}}\n'),
    Framing.ROWS: ("id,sql\n", '{},"select\n1"\n'),
}
PACKERS = {
    "gzip": lambda parts: gzip.compress(b"".join(parts), 0),
    "bzip2": lambda parts: b"".join(map(bz2.compress, parts)),
    "zstd": lambda parts: b"".join(map(zstd.compress, parts)),
}


def read(data, framing, cursor, is_finished):
    content = Content(io.BytesIO(data))
    edge = resume(content, File("log.1", cursor.stamp), cursor)
    batches = list(FileReader(content, "log.1", framing, cursor, edge).batches(is_finished))
    return [record.text for batch in batches for record in batch.records], batches[-1].cursor, content.cut_short


@pytest.mark.parametrize("is_finished", [False, True])
@pytest.mark.parametrize("codec", PACKERS)
@pytest.mark.parametrize("framing", TEXTS)
def test_a_half_written_compressed_file_gives_only_whole_records_and_the_rest_later(framing, codec, is_finished):
    header, record = TEXTS[framing]
    text = (header + "".join(map(record.format, range(6)))).encode()
    packed = PACKERS[codec]([text[at : at + 37] for at in range(0, len(text), 37)])
    start = Cursor("log", Stamp(1, 1, 1))
    expected, _, _ = read(packed, framing, start, True)
    assert len(expected) == 6
    for size in range(16, len(packed), 3):
        first, cursor, is_cut_short = read(packed[:size], framing, start, is_finished)
        if is_cut_short:
            assert first + read(packed, framing, cursor, True)[0] == expected
