"""Scoring a payload, or a file of any size."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Generic, TypeVar

from msgspec import Struct
from pydantic_core import to_json

from notepick.errors import InputError, NotepickError
from notepick.ingest import read_listings, stream_listings
from notepick.loans.listings import Listings
from notepick.schemas.score import ModelOptions, Result, ScoreOptions, ScoreResponse
from notepick.scoring.responses import score, score_together
from notepick.scoring.scorer import Scorer
from notepick.services.records import Caller, make_record
from notepick.services.service import Service
from notepick.storage.records import Record

ResponseT = TypeVar("ResponseT")

Job = tuple[bytes, ScoreOptions, Caller]


class Answer(Struct, Generic[ResponseT], gc=False):
    """The transport saves `record`, if there is one, before it hands out the response."""

    response: ResponseT
    json: bytes
    record: Record | None


class NoValidRowsError(InputError):
    """Every listing failed. `results` holds each one's error."""

    def __init__(self, listings: Listings) -> None:
        first = listings.errors[0]
        field = f" ({first.field})" if first.field else ""
        super().__init__(f"No listing could be read. The first{field}: {first.message}")
        self.results = [Result(id=id, error=listings.errors[row]) for row, id in enumerate(listings.ids)]


def read_payload(service: Service, payload: bytes, options: ModelOptions) -> tuple[Listings, Scorer]:
    """The listings, and the one version that answers for them."""
    listings = read_listings(payload, options.platform, service.limits)
    if not listings.ids and options.version and not options.platform:
        # An empty release may not show its platform, and is no reason to refuse the version.
        platform = service.scorers.named(options.version).bundle.platform
        listings = read_listings(payload, platform, service.limits)
    if listings.ids and len(listings.errors) == len(listings.ids):
        raise NoValidRowsError(listings)
    return listings, service.scorers.find(listings.loans.layout.platform, options.version)


def score_payload(
    service: Service, payload: bytes, options: ScoreOptions, caller: Caller
) -> Answer[ScoreResponse]:
    (outcome,) = score_payloads(service, [(payload, options, caller)])
    if isinstance(outcome, NotepickError):
        raise outcome
    return outcome


def score_payloads(service: Service, jobs: Sequence[Job]) -> list[Answer[ScoreResponse] | NotepickError]:
    """Each job's answer, or why it has none. Those with the same version and options are scored as one."""
    outcomes: dict[int, Answer[ScoreResponse] | NotepickError] = {}
    alike: dict[tuple[Scorer, ScoreOptions], dict[int, tuple[str, Listings]]] = {}
    for place, (payload, options, caller) in enumerate(jobs):
        try:
            listings, scorer = read_payload(service, payload, options)
            scorer.policy(options.model, options.beta, options.precision)
        except NotepickError as error:
            outcomes[place] = error
        else:
            alike.setdefault((scorer, options), {})[place] = caller.request_id, listings
    for (scorer, options), requests in alike.items():
        responses = score_together(scorer, list(requests.values()), options)
        for place, response in zip(requests, responses, strict=True):
            (payload, _, caller), json, record = jobs[place], to_json(response), None
            if service.settings.audit_log:
                record = make_record("score", caller, response.model, options, json, payload)
            outcomes[place] = Answer(response, json, record)
    return [outcomes[place] for place in range(len(jobs))]


def score_file(service: Service, path: Path, options: ScoreOptions) -> Iterator[ScoreResponse]:
    """A response for each stretch of the file, in bounded memory. Nothing is recorded."""
    scorer, failure, scored = None, None, False
    for listings in stream_listings(path, options.platform):
        scorer = scorer or service.scorers.find(listings.loans.layout.platform, options.version)
        scored = scored or len(listings.loans) > 0
        if listings.ids and not scored:
            failure = failure or NoValidRowsError(listings)
        yield score(scorer, listings, options, "")
    if failure and not scored:
        raise failure
