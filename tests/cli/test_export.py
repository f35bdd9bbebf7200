import csv
import io

import pytest

from notepick.cli.output import percent, print_csv, print_table


@pytest.fixture
def written(capsys):
    def write(rows):
        print_csv(rows)
        return list(csv.reader(io.StringIO(capsys.readouterr().out, newline="")))

    return write


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", "  =1"])
def test_text_never_becomes_a_formula(written, text):
    [[cell]] = written([[text]])
    assert cell.startswith("'")
    assert cell.endswith(text.strip())


def test_numbers_and_plain_text_are_left_alone(written):
    assert written([[-0.25, 3, None, 'a, "b" =c']]) == [["-0.25", "3", "", 'a, "b" =c']]


def test_a_table_shows_every_row_and_whole_numbers_beside_missing_ones(capsys):
    print_table([{"id": f"loan{number}", "term": number or None} for number in range(500)])
    lines = [line.split() for line in capsys.readouterr().out.strip().splitlines()]
    assert lines == [["id", "term"], ["loan0", "-"], *([f"loan{n}", str(n)] for n in range(1, 500))]


def test_a_tiny_loss_is_not_minus_zero():
    assert percent(-0.0001) == "0.0%"
