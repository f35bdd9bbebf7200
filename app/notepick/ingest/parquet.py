"""Parquet, through pyarrow."""

from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from notepick.errors import InputError
from notepick.ingest.limits import Limits
from notepick.ingest.table import Known, Table, no_header


def read_parquet(stream: IO[bytes], known: Known, limits: Limits) -> Iterator[Table]:
    try:
        metadata = pq.read_metadata(stream)
        limits.check_rows(metadata.num_rows)
        limits.check_unpacked(
            sum(metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups))
        )
        leaves = [metadata.schema.column(place) for place in range(metadata.num_columns)]
        paths = [leaf.path for leaf in leaves if known(leaf.path) and not leaf.max_repetition_level]
        if not paths:
            raise no_header()
        # As dictionaries, so that a long text repeated in every row is cut before it is copied.
        file = pq.ParquetFile(stream, metadata=metadata, read_dictionary=paths, pre_buffer=False)
        if not metadata.num_rows:
            yield Table(tuple(paths), [pa.nulls(0, pa.string())] * len(paths))
        for batch in file.iter_batches(batch_size=8192, columns=paths, use_threads=False):
            flat = pa.Table.from_batches([batch]).flatten()
            yield Table(
                tuple(flat.column_names), [_strings(c.combine_chunks(), limits) for c in flat.columns]
            )
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"The Parquet file is damaged or cut off ({error}).") from error


def _strings(column: Any, limits: Limits) -> Any:
    if pa.types.is_dictionary(column.type):
        return _strings(column.dictionary, limits).take(column.indices)
    strings = column.cast(pa.string())
    strings.validate(full=True)
    return pc.utf8_slice_codeunits(strings, 0, limits.text_chars)
