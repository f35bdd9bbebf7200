"""Rows saved in each format, and the comparison of two readings."""

import gzip
import io
import json
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from notepick.ingest import read_listings
from tests import madeup


def read(value, **options):
    return read_listings(json.dumps(value).encode(), **options)


def assert_same_loans(got, expected, apart_from=()):
    assert (got.errors, got.row_warnings) == ({}, {})
    assert got.ids == expected.ids
    for name in expected.loans.layout.index.keys() - set(apart_from):
        np.testing.assert_allclose(got.loans[name], expected.loans[name], rtol=1e-12, err_msg=name)
    for name in expected.loans.texts.keys() - set(apart_from):
        assert got.loans.texts[name] == expected.loans.texts[name]


def to_xlsx(rows, above=(), notes_first=False):
    book = openpyxl.Workbook()
    for row in [*above, list(rows[0]), *(list(row.values()) for row in rows)]:
        book.active.append(row)
    if notes_first:
        book.create_sheet("Notes", 0).append(["Downloaded on Monday"])
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def to_parquet(rows):
    out = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), out)
    return out.getvalue()


def to_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def zipped(data, names=("loans", "__MACOSX/._loans")):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, data)
    return out.getvalue()


FORMATS = {
    "json": lambda rows: json.dumps(rows, indent=1).encode(),
    "json lines": to_lines,
    "csv": madeup.to_csv,
    "tsv": lambda rows: madeup.to_csv(rows, "\t"),
    "xlsx": to_xlsx,
    "parquet": to_parquet,
}
WRAPPERS = {"plain": bytes, "gzip": gzip.compress, "zip": zipped}
