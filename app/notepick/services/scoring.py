"""Scoring a payload, or a file of any size."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from notepick.errors import InputError, NotepickError
from notepick.ingest import read_listings, read_many, stream_listings
from notepick.loans.columns import Layout
from notepick.loans.listings import Listings
from notepick.schemas.score import ModelOptions, Result, ScoreOptions
from notepick.scoring.responses import (
    PlainScoreResponse,
    ScoreColumns,
    score_columns,
    score_together,
    score_warnings,
)
from notepick.scoring.scorer import Scorer
from notepick.services.records import Answer, Caller, make_record
from notepick.services.service import Service
from notepick.storage.shipped import shipped_folder

Job = tuple[bytes, ScoreOptions, Caller]


class NoValidRowsError(InputError):
    """Every listing failed. `results` holds each one's error."""

    code = "no_valid_listings"

    def __init__(self, listings: Listings) -> None:
        first = listings.errors[0]
        field = f" ({first.field})" if first.field else ""
        super().__init__(f"No listing could be read. The first{field}: {first.message}")
        self.results = [Result(id=id, error=listings.errors[row]) for row, id in enumerate(listings.ids)]


def read_payload(
    service: Service, payload: bytes, options: ModelOptions, extra: Sequence[str] = ()
) -> tuple[Listings, Scorer]:
    """Read listings with any `extra` fields, and find the one version that answers for them."""
    listings = read_listings(
        payload, options.platform, service.limits, service.scorers.platforms, extra=extra
    )
    if not listings.ids and options.version and not options.platform:
        # An empty release may not show its platform, and is no reason to refuse the version.
        platform = service.scorers.named(options.version).bundle.platform
        listings = read_listings(payload, platform, service.limits, service.scorers.platforms)
    if listings.ids and len(listings.errors) == len(listings.ids):
        raise NoValidRowsError(listings)
    return listings, service.scorers.find(listings.loans.layout, options.version)


def score_payload(
    service: Service, payload: bytes, options: ScoreOptions, caller: Caller
) -> Answer[PlainScoreResponse]:
    """Score listings in any format."""
    listings, scorer = read_payload(service, payload, options)
    caller.checkpoint()
    (response,) = score_together(scorer, [(caller.request_id, listings)], options)
    return _answer(service, (payload, options, caller), listings, response)


def score_payloads(service: Service, jobs: Sequence[Job]) -> list[Answer[PlainScoreResponse] | NotepickError]:
    """Return each job's answer or error. Valid ones with the same options are read and scored as one."""
    outcomes: dict[int, Answer[PlainScoreResponse] | NotepickError] = {}
    for options in {id(options): options for _, options, _ in jobs}.values():
        alike = [index for index, job in enumerate(jobs) if job[1] is options]
        by_platform: defaultdict[Layout, dict[int, tuple[str, Listings]]] = defaultdict(dict)
        bodies = [jobs[index][0] for index in alike]
        for index, listings in zip(
            alike, read_many(bodies, options.platform, service.limits, service.scorers.platforms), strict=True
        ):
            if isinstance(listings, Listings) and len(listings.loans):
                by_platform[listings.loans.layout][index] = jobs[index][2].request_id, listings
        for layout, batch in by_platform.items():
            with suppress(NotepickError):  # each job meets it again below
                scorer = service.scorers.find(layout, options.version)
                responses = score_together(scorer, list(batch.values()), options)
                for index, response in zip(batch, responses, strict=True):
                    outcomes[index] = _answer(service, jobs[index], batch[index][1], response)
    for index in range(len(jobs)) - outcomes.keys():
        try:
            outcomes[index] = score_payload(service, *jobs[index])
        except NotepickError as error:
            outcomes[index] = error
    return [outcomes[index] for index in range(len(jobs))]


def score_file(
    service: Service, path: Path, options: ScoreOptions
) -> Iterator[tuple[Listings, ScoreColumns]]:
    """Yield each chunk of a file with its valid rows' scores, in bounded memory. Nothing is recorded."""
    scorer, failure, scored = None, None, False
    chunks: deque[tuple[Listings, Future[ScoreColumns]]] = deque()
    with ThreadPoolExecutor(1) as thread:  # which scores a chunk while the next is read and the last is used
        for listings in stream_listings(path, options.platform, service.scorers.platforms):
            scorer = scorer or service.scorers.find(listings.loans.layout, options.version)
            scored = scored or len(listings.loans) > 0
            if listings.ids and not scored:
                failure = failure or NoValidRowsError(listings)
            listings.warnings = score_warnings(scorer, listings)
            chunks.append((listings, thread.submit(score_columns, scorer, [listings], options)))
            if len(chunks) > 2:
                listings, columns = chunks.popleft()
                yield listings, columns.result()
        yield from ((listings, columns.result()) for listings, columns in chunks)
    if failure and not scored:
        raise failure


def example_listings() -> Any:
    """Return three made-up LendingClub listings."""
    release = (shipped_folder("examples") / "lendingclub_listings.json").read_bytes()
    return msgspec.json.decode(release)["loans"][:3]


def warm_up(service: Service) -> None:
    """Load the active versions and run every compiled loop, so that no request has to."""
    from notepick.portfolio.warm import warm_up as warm_up_portfolios  # which a command that scores skips
    from notepick.services.accounts import warm_up as warm_up_accounts

    service.refresh()
    for scorer in service.scorers.active.values():
        warm_up_portfolios(scorer)
    warm_up_accounts(service)
    score_payloads(service, [(msgspec.json.encode(example_listings()), ScoreOptions(explain=True), Caller())])


def _answer(
    service: Service, job: Job, listings: Listings, response: PlainScoreResponse
) -> Answer[PlainScoreResponse]:
    (payload, options, caller), answer = job, Answer(response, response.to_json())
    if service.settings.audit_log:
        answer.record = make_record("score", caller, options, answer, payload, loans=listings.loans)
    return answer
