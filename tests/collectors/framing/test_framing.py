import pytest
from hypothesis import given
from hypothesis import strategies as st

from collectors.framing.framer import records_in
from collectors.model.format import Framing

A, B = '{"a": 1}', '{"b": 2}'


@pytest.mark.parametrize("body", [f"{A}\r\n\r\n{B}", f"{A}{B}", f"[{A},{B}]", f"\ufeff[\n {A},\n {B}\n]\n"])
def test_json_values_are_found_in_any_layout(body):
    assert [record.text for record in records_in(body.encode(), Framing.JSON, "x")] == [A, B]


@pytest.mark.parametrize(
    "bad", ['{"c": "cu', '{"c":', '{"c": [', '{"c": 1,', "{", "[INFO] up", "{'c': 1}", '{\n  "c": x\n}']
)
@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_malformed_value_is_one_record_among_whole_neighbours(bad, place):
    lines = [A, B]
    lines.insert(place, bad)
    assert [record.text for record in records_in("\n".join(lines).encode(), Framing.JSON, "x")] == lines


@pytest.mark.parametrize(
    "body",
    [
        'id,user,sql\n1,a,"select x,\n""y"""\n',
        'sep=;\r\nid;user;sql\r\n1;a;"select x,\r\n""y"""\r\n;;\r\n',
        'Queries, December\n\nid\tuser\tsql\n1\ta\t"select x,\n""y"""',
        'id,user,sql\r1,a,"select x,\n""y"""\r',
        'Queries,,\nid,user,sql\n1,a,"select x,\n\\"y\\""\n',
        '[{"id": "1", "user": "a", "sql": "select x,\\n\\"y\\""}]',
    ],
)
def test_rows_are_found_under_their_header(body):
    [record] = records_in(body.encode(), Framing.ROWS, "x")
    assert record.row == {"id": "1", "user": "a", "sql": 'select x,\n"y"'}


def test_a_row_cut_inside_quotes_spares_its_neighbour():
    records = records_in(b'id,sql\n1,"sel\n2,"select 2"\n', Framing.ROWS, "x")
    assert [(r.where, r.row) for r in records] == [("x:2", None), ("x:3", {"id": "2", "sql": "select 2"})]


@given(st.text('{}[]",:\\\n\r a1;', max_size=40), st.sampled_from(Framing))
def test_any_body_is_cut_into_pieces_of_itself(body, framing):
    for record in records_in(body.encode(), framing, "x"):
        assert "".join(record.text.split()) in "".join(body.split())


@pytest.mark.parametrize("body", [f"```json\n{A}\n{B}\n```", f"// exported today\r\n{A}\r\n{B}\r\n"])
@pytest.mark.parametrize("framing", [Framing.JSON, Framing.ROWS])
def test_a_fence_or_a_comment_is_no_record(body, framing):
    assert [record.text for record in records_in(body.encode(), framing, "x")] == [A, B]


@pytest.mark.parametrize("text", ["```csv\nid,user,sql\n1,u,q\n```\n", "Query,,Text\nid,user,sql\n1,u,q\n"])
def test_a_fence_or_a_row_of_group_names_is_no_header(text):
    text = text.replace(",u", ",a,u")
    assert [r.row["sql"] for r in records_in(text.replace(",,", ",,,").encode(), Framing.ROWS, "x")] == ["q"]


def test_nothing_but_brackets_is_one_malformed_record():
    assert [record.row for record in records_in(b"[" * 1000, Framing.JSON, "x")] == [None]


@pytest.mark.parametrize("size", range(16370, 16390))
def test_a_value_is_whole_wherever_the_scanners_slice_ends(size):
    value = '{"a": "' + "x" * (size - 20) + '\\u00e9", "b": false, "c": 12345.5e3}'
    assert [record.text for record in records_in(f"[{value},{B}]".encode(), Framing.JSON, "x")] == [value, B]


def test_half_a_character_is_replaced_and_a_whole_one_kept():
    (record,) = records_in(rb'{"a": "\ud83d \ud83d\ude00 \\ud83d"}', Framing.ROWS, "x")
    assert record.row == {"a": "\ufffd \U0001f600 \\ud83d"}
