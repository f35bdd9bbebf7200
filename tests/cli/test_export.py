import csv
import io

import pytest

from notepick.cli.output import write_csv


def written(rows):
    out = io.StringIO(newline="")
    write_csv(out, rows)
    return list(csv.reader(io.StringIO(out.getvalue(), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", "  =1"])
def test_text_never_becomes_a_formula(text):
    assert written([[text]]) == [["'" + text]]


def test_numbers_and_plain_text_are_left_alone():
    assert written([[-0.25, 3, None, 'a, "b"\r\n=c']]) == [["-0.25", "3", "", 'a, "b"\r\n=c']]
