"""A bundle as one zip file: `bundle.json`, its arrays as `.npy` files, and a manifest with their hash."""

import hashlib
import io
import zipfile
import zlib
from datetime import date

import msgspec
import numpy as np
from pydantic import BaseModel

from notepick.bundle.parts import Bundle
from notepick.errors import BundleError

FORMAT = 1
MAX_UNPACKED_BYTES = 256 * 2**20


class _Manifest(msgspec.Struct):
    format: int
    sha256: str = ""


def _files(bundle: Bundle) -> dict[str, bytes]:
    files: dict[str, bytes] = {}

    def store(array: np.ndarray | BaseModel) -> object:
        if isinstance(array, BaseModel):
            return array.model_dump()
        name, buffer = f"arrays/{len(files)}.npy", io.BytesIO()
        np.save(buffer, np.ascontiguousarray(array), allow_pickle=False)
        files[name] = buffer.getvalue()
        return name

    document = msgspec.json.encode(bundle, enc_hook=store)
    return {"bundle.json": document, **files}


def _digest(files: dict[str, bytes]) -> str:
    hashes = b"".join(name.encode() + hashlib.sha256(files[name]).digest() for name in sorted(files))
    return hashlib.sha256(hashes).hexdigest()


def named(bundle: Bundle, trained_on: date) -> Bundle:
    """The bundle with its version: the date and a short hash of everything else in it."""
    digest = _digest(_files(msgspec.structs.replace(bundle, version="")))
    return msgspec.structs.replace(bundle, version=f"{trained_on.isoformat()}-{digest[:8]}")


def dumps(bundle: Bundle) -> bytes:
    files, buffer = _files(bundle), io.BytesIO()
    manifest = msgspec.json.encode(_Manifest(FORMAT, _digest(files)))
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in {"manifest.json": manifest, **files}.items():
            # A bare ZipInfo has a fixed date, so the same bundle always gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def loads(data: bytes) -> Bundle:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise BundleError(f"This bundle unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MiB.")
            files = {name: archive.read(name) for name in archive.namelist()}
        manifest = msgspec.json.decode(files.pop("manifest.json"), type=_Manifest)
        if manifest.format != FORMAT:
            raise BundleError(
                f"This bundle has format {manifest.format}, and this release reads format {FORMAT}. "
                "Upgrade Notepick."
            )
        if manifest.sha256 != _digest(files):
            raise BundleError("This bundle was altered: its content does not match its hash.")
        return msgspec.json.decode(
            files["bundle.json"],
            type=Bundle,
            dec_hook=lambda kind, value: (
                kind.model_validate(value)
                if issubclass(kind, BaseModel)
                else np.ascontiguousarray(np.lib.format.read_array(io.BytesIO(files[value])))
            ),
        )
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError) as error:
        raise BundleError(f"This is not a whole Notepick bundle ({error}). Export it again.") from error
