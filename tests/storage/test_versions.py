from datetime import date

import pytest
from msgspec.structs import replace
from sqlalchemy import update

from notepick.bundle.archive import dumps, loads, named
from notepick.errors import BundleError, InputError, NotFoundError, UnavailableError
from notepick.services import versions
from notepick.services.versions import Scorers
from notepick.storage import registry
from notepick.storage.tables import bundles
from tests.deployed import other_version
from tests.servers import run_cli


@pytest.fixture
def starter_version(database):
    versions.store_starters(database)
    return versions.active_versions(database)["lendingclub"]


def damage(database, version):
    with database.write() as connection:
        connection.execute(update(bundles).where(bundles.c.version == version).values(archive=b"PK"))


def test_starters_are_active_at_first_and_stored_once(database, starter_version):
    before = versions.list_versions(database)
    versions.store_starters(database)
    assert versions.list_versions(database) == before
    assert {(one.platform, one.active) for one in before.versions} == {
        ("lendingclub", True),
        ("prosper", True),
    }


@pytest.mark.parametrize("chosen", [False, True])
def test_a_later_starter_takes_over_unless_someone_promoted_a_version(
    database, starter_version, tmp_path, caplog, chosen
):
    version, archive = other_version()
    (tmp_path / "lendingclub.notepick").write_bytes(archive)
    if chosen:
        versions.promote_version(database, Scorers(database).named(starter_version))
    versions.store_starters(database, tmp_path)
    versions.store_starters(database)  # as a replica that is yet to be upgraded would
    assert versions.describe_version(database, version).active is not chosen
    assert versions.active_versions(database)["lendingclub"] == (starter_version if chosen else version)
    assert (f"models promote {starter_version}" in caplog.text) is not chosen


def test_a_version_that_lacks_a_model_says_so_before_it_is_promoted(
    database, database_url, starter_version, tmp_path
):
    whole = loads(other_version()[1])
    validated = {name: model for name, model in whole.validation.models.items() if name != "svm"}
    report = whole.validation.model_copy(update={"models": validated})
    lacking = named(
        replace(whole, models={name: whole.models[name] for name in validated}, validation=report),
        date(2030, 1, 1),
    )
    versions.store_version(database, dumps(lacking), "imported")
    warned = {
        one.version: one.warning_codes for one in versions.list_versions(database).versions if one.warnings
    }
    assert warned == {lacking.version: ["missing_models"]}
    assert (
        "no svm model"
        in run_cli(tmp_path, "models", "promote", lacking.version, database_url=database_url).stderr
    )
    assert not any(one.warnings for one in versions.list_versions(database).versions)


def test_a_version_serves_by_default_only_while_promoted_and_by_name_always(database, starter_version):
    scorers, (version, archive) = Scorers(database), other_version()
    versions.store_version(database, archive, "imported")
    assert versions.export_version(database, version) == archive
    assert scorers.find("lendingclub").bundle.version == starter_version
    for promoted, other in [(version, starter_version), (starter_version, version)]:
        versions.promote_version(database, scorers.named(promoted))
        scorers.refresh()
        assert scorers.find("lendingclub").bundle.version == promoted
        assert scorers.find("lendingclub", other).bundle.version == other
    with pytest.raises(InputError, match="not prosper"):
        scorers.find("prosper", version)
    with pytest.raises(NotFoundError):
        scorers.named("no\0such")


def test_a_damaged_version_cannot_be_promoted_or_displace_the_one_serving(database, starter_version):
    scorers, (version, archive) = Scorers(database), other_version()
    scorers.refresh()
    versions.store_version(database, archive, "imported", promote=True)
    damage(database, version)
    (complaint,) = scorers.refresh()
    assert version in complaint
    assert scorers.find("lendingclub").bundle.version == starter_version
    with pytest.raises(BundleError):
        scorers.named(version)
    with pytest.raises(UnavailableError, match="models promote"):
        Scorers(database).find("lendingclub")


def test_a_stored_name_is_refused_for_other_content_and_accepted_for_the_same(database):
    version, archive = other_version()
    versions.store_version(database, archive, "imported")
    assert versions.store_version(database, archive + b"\0", "imported").version == version
    impostor = replace(loads(other_version(2)[1]), version=version)
    with pytest.raises(BundleError, match="already stored"), database.write() as connection:
        registry.add(connection, dumps(impostor), impostor, "imported")
    with pytest.raises(BundleError):
        versions.store_version(database, dumps(impostor), "imported")
    assert versions.export_version(database, version) == archive
