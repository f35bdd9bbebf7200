import pytest
from msgspec.structs import replace
from sqlalchemy import update

from notepick.bundle.archive import dumps, loads
from notepick.errors import BundleError, InputError, NotFoundError, UnavailableError
from notepick.services import versions
from notepick.services.versions import Scorers
from notepick.storage import registry
from notepick.storage.tables import bundles
from tests.deployed import other_version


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


def test_a_later_starter_is_stored_but_not_made_active(database, starter_version, tmp_path):
    version, archive = other_version()
    (tmp_path / "lendingclub.notepick").write_bytes(archive)
    versions.store_starters(database, tmp_path)
    assert not versions.describe_version(database, version).active
    assert versions.active_versions(database)["lendingclub"] == starter_version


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
