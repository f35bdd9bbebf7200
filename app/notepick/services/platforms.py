"""Adding and listing platforms. One definition of each holds for all its versions."""

import logging
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection

from notepick.bundle.archive import loads
from notepick.bundle.parts import Bundle
from notepick.errors import BundleError, InputError, NotFoundError
from notepick.platforms import PLATFORMS, Platform, added_platform, builtin_definition
from notepick.platforms.loading import read_definition, refusal, with_labels
from notepick.schemas.platforms import Fee, PlatformDetail, PlatformList, PlatformSummary
from notepick.scoring.scorer import Scorer
from notepick.storage import platforms, registry
from notepick.storage.database import Database

logger = logging.getLogger(__name__)
_unusable: set[str] = set()  # so that each is logged once


def known_platforms(database: Database) -> Mapping[str, Platform]:
    """Return the built-in platforms, then the added ones."""
    with database.read() as connection:
        definitions = platforms.definitions(connection)
    known = dict(PLATFORMS)
    for name, text in definitions.items():
        try:
            known.setdefault(name, added_platform(text))
        except InputError as error:  # written by a newer release; the other platforms must go on
            if text not in _unusable:
                _unusable.add(text)
                logger.error("unusable platform", {"platform": name, "problem": str(error)})
    return known


def list_platforms(database: Database) -> PlatformList:
    with database.read() as connection:
        active = registry.active_versions(connection)
    summaries = [PlatformSummary(**_summary(one, active)) for one in known_platforms(database).values()]
    return PlatformList(platforms=summaries)


def describe_platform(database: Database, name: str) -> PlatformDetail:
    known = known_platforms(database)
    if name not in known:
        raise NotFoundError(
            f"There is no platform {name[:40]!r}. Choose from {', '.join(known)}.", "no_such_platform"
        )
    with database.read() as connection:
        active = registry.active_versions(connection)
    return PlatformDetail(
        **_summary(known[name], active),
        features=[field.name for field in known[name].fields if field.feature],
        definition=known[name].definition or builtin_definition(name),
    )


def add_platform(database: Database, definition: bytes | str) -> PlatformDetail:
    """Check and store a definition. It replaces one of its name, if the active version can work by it."""
    text = _decoded(definition)
    name = added_platform(text).name
    if name in PLATFORMS:
        raise refusal(text, [(("name",), f"{name} is built in. Give yours another name.")])
    with database.write(alone=True) as connection:
        if earlier := platforms.definitions(connection).get(name):
            text = with_labels(text, read_definition(earlier).learnt_labels)
        if version := registry.active_versions(connection).get(name):
            try:
                Scorer(loads(registry.archive(connection, version) or b""), added_platform(text))
            except BundleError as error:
                raise InputError(str(error), "definition_in_use") from None
        platforms.put(connection, name, text)
    return describe_platform(database, name)


def adopt_definition(connection: Connection, bundle: Bundle) -> None:
    """Store the definition that a bundle carries. One that is already stored stays, and gains its labels."""
    if bundle.definition:
        stored = platforms.definitions(connection).get(bundle.platform, bundle.definition)
        text = with_labels(stored, read_definition(bundle.definition).learnt_labels)
        Scorer(bundle, PLATFORMS.get(bundle.platform) or added_platform(text))
        platforms.put(connection, bundle.platform, text)


def _decoded(definition: bytes | str) -> str:
    try:
        text = definition if isinstance(definition, str) else definition.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(
            "This definition is not UTF-8 text. Save it as UTF-8.", "invalid_definition"
        ) from None
    return text.replace("\r\n", "\n")


def _summary(platform: Platform, active: Mapping[str, str]) -> dict[str, Any]:
    return {
        "name": platform.name,
        "title": platform.title,
        "built_in": platform.definition is None,
        "currency": platform.currency,
        "note": None if platform.whole_loans else platform.note,
        "whole_loans": platform.whole_loans,
        "max_loan_share": platform.max_loan_share,
        "fee": Fee(of_payment=platform.fee.of_payments, of_balance=platform.fee.of_balance),
        "grades": platform.layout.column("grade").choices if "grade" in platform.roles else [],
        "roles": platform.roles,
        "order_format": platform.order is not None,
        "active_version": active.get(platform.name),
    }
