import gzip
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from notepick.errors import InputError
from notepick.ingest import delimited, read_listings, stream_listings
from notepick.platforms import PLATFORMS
from tests import madeup
from tests.ingest.saving import (
    FORMATS,
    WRAPPERS,
    assert_same_loans,
    read,
    to_lines,
    to_parquet,
    to_xlsx,
    zipped,
)

ROWS = madeup.listings(12)["loans"]
ROWS[0] |= {"empTitle": "Café owner, “Zoë’s”", "desc": 'Two lines,\nand a "quote"; done'}  # noqa: RUF001
CSV = madeup.to_csv(ROWS)


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("form", FORMATS)
def test_every_format_gives_the_same_loans_from_bytes_and_from_disk(form, wrapper, tmp_path):
    data = WRAPPERS[wrapper](FORMATS[form](ROWS))
    assert_same_loans(read_listings(data), read(ROWS))
    (tmp_path / "misnamed.txt").write_bytes(data)
    [streamed] = stream_listings(tmp_path / "misnamed.txt")
    assert_same_loans(streamed, read(ROWS))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("text", [CSV.decode(), json.dumps(ROWS, ensure_ascii=False)], ids=["csv", "json"])
def test_the_encoding_changes_nothing(text, encoding):
    assert_same_loans(read_listings(text.encode(encoding)), read(ROWS))


def test_a_character_split_by_the_encoding_sample_is_still_utf8():
    rows = [ROWS[0] | {"desc": "é" * 3000}] * 200
    for shift in (b"", b"\n"):
        assert set(read_listings(shift + madeup.to_csv(rows)).loans.texts["desc"]) == {"é" * 3000}


HEADER, BODY = CSV.split(b"\n", 1)
FRAMINGS = {
    "title rows": b"Notes offered by Prospectus\n\nExported, by me\n" + CSV,
    "Excel's separator line": b"sep=;\n" + madeup.to_csv(ROWS, ";"),
    "footers": CSV + b"\n\nTotal amount funded in policy code 1: 1,234\nEnd of the report",
    "a footer as wide as the table": CSV + b"Total amount funded in policy code 1: 12" + b"," * 84,
    "a row of totals": CSV + b"Total,120000" + b"," * 83,
    "blank rows": HEADER + b"\n \n" + b"," * 84 + b"\n,,\n" + BODY,
    "the header again": HEADER + b"\n" + CSV,
    "a comma after the header": HEADER + b",\n" + BODY,
    "a comma after each row": HEADER + b"\n" + BODY.replace(b'"\n"', b'",\n"').rstrip() + b",",
    "Windows line ends": CSV.replace(b'"\n', b'"\r\n'),
    "old Mac line ends": CSV.replace(b'"\n', b'"\r'),
    "a workbook with a title and a sheet of notes": to_xlsx(ROWS, [["My loans"], []], notes_first=True),
}


@pytest.mark.parametrize("framing", FRAMINGS)
def test_what_surrounds_the_rows_changes_nothing(framing):
    assert_same_loans(read_listings(FRAMINGS[framing]), read(ROWS))


@pytest.mark.parametrize(
    "data", [CSV[:-200], CSV + b"5000", to_lines(ROWS)[:-200]], ids=["csv", "id", "lines"]
)
def test_a_cut_off_last_line_is_reported_and_the_rest_is_read(data):
    listings = read_listings(data)
    assert list(listings.errors) == [len(listings.ids) - 1]
    assert "cut off" in listings.errors[len(listings.ids) - 1].message
    assert listings.ids[:11] == read(ROWS).ids[:11]


def test_an_open_quote_is_reported_with_the_lines_that_it_swallows():
    listings = read_listings(b'loan_amnt,desc,term,int_rate\n1000,"oops,36,9\n2000,b,36,9\n3000,c,36,9\n')
    assert "quote is left open" in listings.errors[0].message


def test_faulty_rows_keep_their_places_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 256)
    kinds = np.random.default_rng(0).choice(["good", "good", "short", "blank", "note"], 2000)
    lines = {"good": '{},36,9.5,"a\nb",x', "short": "{},36,9.5", "blank": "", "note": "Some words"}
    text = "loan_amnt,term,int_rate,desc,other\n"
    text += "\n".join(lines[kind].format(1000 + place) for place, kind in enumerate(kinds))
    rows = [(1000 + place, kind) for place, kind in enumerate(kinds) if kind in ("good", "short")]
    listings = read_listings(text.encode())
    assert sorted(listings.errors) == [row for row, (_, kind) in enumerate(rows) if kind == "short"]
    assert listings.loans["loan_amnt"].tolist() == [amount for amount, kind in rows if kind == "good"]

    (tmp_path / "loans.csv").write_text(text)
    parts = list(stream_listings(tmp_path / "loans.csv"))
    assert len(parts) > 50
    assert [id_ for part in parts for id_ in part.ids] == [str(row + 1) for row in range(len(rows))]


def test_a_stream_can_be_abandoned(tmp_path):
    (tmp_path / "loans.csv").write_bytes(HEADER + b"\n" + BODY * 3000)
    code = "import sys, notepick.ingest as p; print(len(next(p.stream_listings(sys.argv[1])).ids))"
    done = subprocess.run(
        [sys.executable, "-c", code, tmp_path / "loans.csv"], capture_output=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert 0 < int(done.stdout) < 36_000


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"name,age\nAda,36\n", "no header row"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "a picture"),
        (b'{"loans": [{"id": 1', "is cut off"),
        (b'{"loanAmount": NaN}', "null, not NaN"),
        (b'{"loans": 3}', "array of objects"),
        (gzip.compress(CSV)[:-100], "damaged or cut off"),
        (zipped(CSV)[:-100], "damaged or cut off"),
        (to_xlsx(ROWS)[:-100], "damaged or cut off"),
        (to_parquet(ROWS)[:-100], "damaged or cut off"),
        (zipped(CSV, ["a.csv", "b.csv"]), "holds 2 files"),
        (gzip.compress(gzip.compress(gzip.compress(CSV))), "archives within archives"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "save the loans as xlsx"),
    ],
    ids=range(13),
)
def test_an_unreadable_payload_names_its_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        read_listings(data)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv"):
        list(stream_listings(tmp_path / "absent.csv"))


def test_a_dataframe_gives_the_same_loans_whatever_its_index_and_dtypes():
    frame = pd.DataFrame(ROWS).astype({"intRate": "float32", "term": "Int64", "purpose": "category"})
    assert_same_loans(read_listings(frame.set_index("id")), read(ROWS))
    assert_same_loans(read_listings(frame[::-2]), read(ROWS[::-2]))
    rows = [row for row in madeup.listings(20, platform="prosper")["result"] if "occupation" in row]
    assert_same_loans(read_listings(pd.DataFrame(rows)), read(rows))


@pytest.mark.parametrize("form", [*FORMATS, "frame"])
def test_percent_fields_given_as_fractions_read_alike_in_every_format(form):
    shares = [field.api or field.name for field in PLATFORMS["lendingclub"].fields if field.unit == "percent"]
    rows = [row | {name: row[name] / 100 for name in shares if row.get(name)} for row in ROWS]
    listings = read_listings(pd.DataFrame(rows) if form == "frame" else FORMATS[form](rows))
    assert_same_loans(listings, read(ROWS))
    assert any("(revolUtil) were read as fractions" in warning for warning in listings.warnings)
