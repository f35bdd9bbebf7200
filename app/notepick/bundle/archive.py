"""A bundle as one zip file: `bundle.json`, its arrays as `.npy` files, and a manifest with their hash."""

import hashlib
import io
import re
import zipfile
import zlib
from datetime import date

import msgspec
import numpy as np
from pydantic import BaseModel

from notepick.bundle.parts import Bundle
from notepick.errors import BundleError

FORMAT = 2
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


def _version(day: str, files: dict[str, bytes]) -> str:
    """Name a bundle by a day and a short hash of everything in it but the name."""
    unnamed = re.sub(rb'"version":"[^"]*"', b'"version":""', files["bundle.json"], count=1)
    return f"{day}-{_digest(files | {'bundle.json': unnamed})[:8]}"


def _digest(files: dict[str, bytes]) -> str:
    hashes = b"".join(name.encode() + hashlib.sha256(files[name]).digest() for name in sorted(files))
    return hashlib.sha256(hashes).hexdigest()


def named(bundle: Bundle, trained_on: date) -> Bundle:
    """Give a bundle its version name."""
    return msgspec.structs.replace(bundle, version=_version(trained_on.isoformat(), _files(bundle)))


def dumps(bundle: Bundle) -> bytes:
    files, buffer = _files(bundle), io.BytesIO()
    manifest = msgspec.json.encode(_Manifest(FORMAT, _digest(files)))
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in {"manifest.json": manifest, **files}.items():
            # A bare ZipInfo has a fixed date, so the same bundle always gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def loads(data: bytes, *, check_name: bool = False) -> Bundle:
    """Read a bundle. One that is being imported must also bear the name that its content gives it."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise BundleError(f"This bundle unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MiB.")
            files = {name: archive.read(name) for name in archive.namelist()}
        manifest = msgspec.json.decode(files.pop("manifest.json"), type=_Manifest)
        if not 1 <= manifest.format <= FORMAT:
            raise BundleError(
                f"This bundle has format {manifest.format}, and this release reads up to {FORMAT}. "
                "Upgrade Notepick."
            )
        if manifest.sha256 != _digest(files):
            raise BundleError("This bundle was altered: its content does not match its hash.")
        bundle = msgspec.json.decode(
            files["bundle.json"],
            type=Bundle,
            dec_hook=lambda kind, value: (
                kind.model_validate(value)
                if issubclass(kind, BaseModel)
                else np.ascontiguousarray(np.lib.format.read_array(io.BytesIO(files[value])))
            ),
        )
        if check_name and bundle.version != _version(
            date.fromisoformat(bundle.version[:10]).isoformat(), files
        ):
            raise BundleError("This bundle was altered: its version name does not match its content.")
        return bundle
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError) as error:
        raise BundleError(f"This is not a whole Notepick bundle ({error}). Export it again.") from error
