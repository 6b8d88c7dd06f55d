import json

import pytest

from corehours.core.errors import InputError
from corehours.core.settings.reading import Limits
from corehours.readers import jsonstream
from corehours.readers.driver import file_source
from corehours.readers.jsonshapes import Shape, Text

JOBS = [{"id": number, "name": f'é "{number}" ]}}', "steps": [{"n": 1.5}, {"n": 2}]} for number in range(5)]
PRETTY = json.dumps({"meta": {"v": 1}, "jobs": JOBS, "errors": []}, indent=2, ensure_ascii=False) + "\n"


@pytest.fixture(params=[7, 331, 2**20], ids=["small blocks", "blocks of a few members", "large blocks"])
def members(request, tmp_path, monkeypatch):
    monkeypatch.setattr(jsonstream, "BLOCK_BYTES", request.param)

    def read(text, limits=None, **options):
        path = tmp_path / "dump.json"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return list(jsonstream.members(file_source(path, limits=limits), "jobs", **options))

    return read


def test_members_come_with_their_lines(members):
    found = members(PRETTY)
    assert [member.value for member in found] == JOBS
    openings = [number for number, line in enumerate(PRETTY.split("\n"), 1) if line == "    {"]
    assert [member.line for member in found] == openings
    assert found[0].document["meta"] == {"v": 1}


def test_members_of_an_object_have_names(members):
    found = members('{"time": 12345, "jobs": {\n"1.a": {"x": 1},\n"2.a": {"x": 2}}}')
    assert [member[:3] for member in found] == [(2, "1.a", {"x": 1}), (3, "2.a", {"x": 2})]
    assert found[0].document == {"time": 12345}


def test_documents_may_follow_one_another_between_other_lines(members):
    found = members(f"[me@login ~]$ dump\n{PRETTY}### 1762073682 dump\n{json.dumps(JOBS)}")
    assert [member.value for member in found] == JOBS + JOBS
    assert [member.label_time for member in found] == [None] * 5 + [1762073682] * 5


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8-sig", "utf-16"])
def test_other_encodings_and_crlf(members, encoding):
    assert [member.value for member in members(PRETTY.replace("\n", "\r\n").encode(encoding))] == JOBS


def test_half_a_surrogate_pair_is_replaced(members):
    assert members(r'{"jobs": ["a\ud83d", "\ud83d\ude00"]}')[0].value == "a?"


@pytest.mark.parametrize(("text", "damage"), [(PRETTY, '"id": 2"'), (json.dumps({"jobs": JOBS}), '"id": 02')])
def test_a_broken_member_costs_no_other(members, text, damage):
    found = members(text.replace('"id": 2', damage))
    assert [member.value for member in found] == [*JOBS[:2], None, *JOBS[3:]]
    assert "not valid JSON on line" in found[2].fault
    assert damage in found[2].text


def test_a_broken_member_can_be_repaired(members):
    found = members(PRETTY.replace('"id": 2', '"id": 02'), repair=lambda text: text.replace("02", "2"))
    assert [member.value for member in found] == JOBS


def test_a_document_cut_short_keeps_what_is_whole_and_what_follows(members):
    cut = PRETTY[: PRETTY.index('"id": 2')]
    assert [member.value for member in members(cut)] == [*JOBS[:2], None]
    assert "cut short" in members(cut)[2].fault
    assert [member.value for member in members(f"{cut}\n{PRETTY}")] == [*JOBS[:2], None, *JOBS]


@pytest.mark.parametrize("depth", [63, 100_000])
def test_deep_nesting_is_refused(members, depth):
    with pytest.raises(InputError, match="max_json_depth"):
        members('{"jobs": [' + "[" * depth + "]" * depth + "]}")


def test_the_depth_limit_can_be_raised_and_ignores_strings(members):
    assert len(members('{"jobs": [' + "[" * 70 + "]" * 70 + "]}", Limits(max_json_depth=72))) == 1
    assert members('{"jobs": ["' + "[" * 70 + '"]}')[0].value == "[" * 70


def test_a_large_member_is_read_in_pieces(members):
    text = json.dumps({"jobs": [{"steps": [{"n": 1, "more": "x" * 1000}] * 3000}]})
    (job,) = members(text, Limits(max_line_bytes=10_000), shrink=lambda step: step["n"])
    assert job.value == {"steps": [1] * 3000}


def test_an_endless_string_is_refused(members):
    with pytest.raises(InputError, match="max_line_bytes"):
        members('{"jobs": ["' + "x" * 3_000_000, Limits(max_line_bytes=10_000))


class Part(Shape):
    n: int | float | None = None


class Whole(Shape):
    id: int | None = None
    name: Text = None
    steps: tuple[Part, ...] = ()


WHOLES = [Whole(job["id"], job["name"], (Part(1.5), Part(2))) for job in JOBS]


@pytest.mark.parametrize("text", [PRETTY, PRETTY.replace("\n", "\r\n"), json.dumps({"jobs": JOBS})])
def test_a_shape_changes_neither_values_nor_lines(members, text):
    found = members(f"{text}\n{text}", shape=Whole)
    assert [member.value for member in found] == WHOLES * 2
    assert [member.line for member in found] == [member.line for member in members(f"{text}\n{text}")]


@pytest.mark.parametrize(
    ("odd", "expected"),
    [
        ('"name": 7, "steps": [{"n": "x"}, 3, {"n": 4}]', Whole(9, None, (Part(), Part(), Part(4)))),
        ('"name": "a\tb", "steps": null, "more": NaN', Whole(9, "a\tb")),
        (r'"name": "a\ud83d", "steps": {"n": 1}', Whole(9, "a?", (Part(1),))),
        ('"more": [{"id": 7}, {"id": 8}, {"id": 6}]', Whole(9)),
        ('"more": 02', None),
    ],
    ids=["other types", "not strict", "half a pair", "like its neighbours", "broken"],
)
def test_an_odd_part_of_a_shape_costs_only_itself(members, odd, expected):
    good = ", ".join(map(json.dumps, JOBS))
    found = members('{"jobs": [' + f', {{"id": 9, {odd}}}, '.join([good] * 7) + "]}", shape=Whole)
    assert [member.value for member in found] == [*WHOLES, expected] * 6 + WHOLES


def test_deep_nesting_is_refused_in_a_part_that_the_shape_leaves_out(members):
    deep = {"id": 9, "more": json.loads("[" * 62 + "]" * 62)}
    with pytest.raises(InputError, match="max_json_depth"):
        members(json.dumps({"jobs": [*JOBS, deep, *JOBS]}), shape=Whole)
