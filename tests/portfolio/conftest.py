import json

import pytest

from notepick.schemas.portfolio import PortfolioOptions
from notepick.services import portfolios
from notepick.services.records import Caller, save_records
from notepick.services.service import open_service
from notepick.settings import Settings


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with open_service(Settings(home=tmp_path_factory.mktemp("home"), database_url=None)) as service:
        yield service


@pytest.fixture
def order(service):
    """Builds and records a portfolio with a starter model, as the route does."""

    def build(listings, holdings=None, **options):
        files = [None if part is None else json.dumps(part).encode() for part in (listings, holdings)]
        answer = portfolios.build(service, *files, PortfolioOptions(**{"paths": 100, **options}), Caller())
        save_records(service.database, [answer.record])
        return answer.response

    return build
