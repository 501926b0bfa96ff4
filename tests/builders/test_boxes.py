import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from builders.benchmarks.boxes import read_boxes, read_labels
from builders.common.errors import DataError
from tests.trees import write

number = st.integers(-4000, 16000).map(lambda quarters: quarters / 4)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    rows=st.lists(st.tuples(number, number, number, number), min_size=1, max_size=5),
    separator=st.sampled_from([",", "\t", " ", ";", ", ", "   "]),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]),
    head=st.sampled_from([[], ["x,y,w,h"], ["Boxes of clip 7", "", "left top width height"], ["# ground truth"]]),
    bom=st.sampled_from(["", "\ufeff"]),
    blank_lines=st.integers(0, 3),
)
def test_any_ordinary_spelling_reads_the_same(rows, separator, newline, head, bom, blank_lines):
    lines = [*head, *(separator.join(f"{value:g}" for value in row) for row in rows)]
    path = write("boxes.txt", bom + newline.join(lines) + newline * blank_lines)
    assert read_boxes(path).tolist() == [list(row) for row in rows]


@pytest.mark.parametrize(
    "content", ["1,5;2;3;4", "1,5\t2\t3\t4", '"1.5","2","3","4"', "[1.5, 2, 3, 4]", "h,w,y,x\n4,3,2,1.5", "1.5,2,3,4,"]
)
def test_spreadsheet_and_python_spellings(content):
    assert read_boxes(write("boxes.txt", content)).tolist() == [[1.5, 2, 3, 4]]


def test_named_columns_beside_a_frame_count():
    boxes = read_boxes(write("boxes.csv", "frame,x,y,width,height,score\n1,1,2,3,4,0.5\n2,5,6,7,8,0.9\n"))
    assert boxes.tolist() == [[1, 2, 3, 4], [5, 6, 7, 8]]


def test_nan_rows_keep_their_place():
    boxes = read_boxes(write("boxes.txt", "NaN,nan,NaN,nan\n1,2,3,4\n"))
    assert np.isnan(boxes[0]).all() and boxes[1].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1,2,3,4\n\n5,6,7,8\n", "line 2 is blank"),
        ("\n1,2,3,4\n", "line 1 is blank"),
        ("x,y,w,h\n,,,\n1,2,3,4\n", "line 2 is blank"),
        ("1,2,3,4\n,,,\n5,6,7,8\n", "line 2 is blank"),
        ("l0,2,3,4\n5,6,7,8\n", "line 1 has 'l0'"),
        ("NA,NA,NA,NA\n5,6,7,8\n", "line 1 has 'NA'"),
        ("1,2,3,4\n5,6,7\n", "line 2 has 3 numbers"),
        ("0,1,2,3,4\n", "5 numbers a line"),
        ("frame,x,y,w,h\n0,1,2,3,4\n5,1,2,3,4\n", "one by one"),
        ("1.198;2,5;3;4\n", "1.198 is ambiguous"),
        ("(197),2,3,4\n", r"line 1 has '\(197"),
        ("", "no numbers"),
        ("1,2,3,4\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_what_could_be_misread_is_refused(content, cause):
    with pytest.raises(DataError, match=cause):
        read_boxes(write("boxes.txt", content))


def test_a_huge_file_is_refused_unread():
    with write("boxes.txt", "").open("wb") as file:
        file.truncate(2**32)
    with pytest.raises(DataError, match="over the limit"):
        read_boxes(write("other.txt", "").with_name("boxes.txt"))


@pytest.mark.parametrize("content", ["0,1,0\n", "0\r\n1\r\n0", "absent\n0.0\n1.0\n0.0\n\n"])
def test_flags_on_one_line_or_many(content):
    assert read_labels(write("flags.txt", content), 3).tolist() == [0, 1, 0]
    with pytest.raises(DataError, match="3 values for 4 boxes"):
        read_labels(write("flags.txt", content), 4)
