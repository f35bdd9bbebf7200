"""Building and simulating portfolios, and fetching them again."""

from starlette.responses import Response

from notepick.api.bodies import listings_and_options
from notepick.api.call import Call
from notepick.api.endpoint import Endpoint
from notepick.errors import InputError
from notepick.schemas.portfolio import PortfolioOptions, PortfolioResponse, SimulateOptions, SimulateResponse
from notepick.schemas.records import PortfolioRecord, SimulationRecord
from notepick.services import portfolios
from notepick.services.scoring import Answer


async def build_portfolio(call: Call) -> Response:
    """What to buy with a budget, what it may earn or lose, and the platform's order bodies.

    Send JSON with `listings` beside the options, or upload files as the parts `listings` and `holdings`,
    with the options as one JSON part named `options`. Notepick never places the order.
    """

    def build(body: bytes) -> Answer[PortfolioResponse]:
        listings, holdings, options = listings_and_options(call.headers, body, PortfolioOptions)
        return portfolios.build(call.worker.service, listings, holdings, options, call.caller)

    return await call.answer(await call.worker.building.run(build, await call.body()))


async def simulate_portfolio(call: Call) -> Response:
    """What amounts of your own choosing may earn or lose."""

    def simulate(body: bytes) -> Answer[SimulateResponse]:
        listings, holdings, options = listings_and_options(call.headers, body, SimulateOptions)
        if holdings is not None:
            raise InputError("A simulation takes no `holdings`, only `listings` and `allocations`.")
        return portfolios.simulate(call.worker.service, listings, options, call.caller)

    return await call.answer(await call.worker.building.run(simulate, await call.body()))


async def fetch_portfolio(call: Call) -> Response:
    """A stored portfolio, with the request that it answered."""
    return await call.recorded("portfolio", call.path("id"))


async def fetch_simulation(call: Call) -> Response:
    """An earlier simulation from the audit log, by the `X-Request-ID` header of its response."""
    return await call.recorded("simulation", call.path("request_id"))


ENDPOINTS = [
    Endpoint("POST", "/v1/portfolio", build_portfolio, PortfolioResponse, body=PortfolioOptions),
    Endpoint("GET", "/v1/portfolios/{id}", fetch_portfolio, PortfolioRecord),
    Endpoint("POST", "/v1/simulate", simulate_portfolio, SimulateResponse, body=SimulateOptions),
    Endpoint("GET", "/v1/simulations/{request_id}", fetch_simulation, SimulationRecord),
]
