"""Scoring for a bot that sends the same release again and again."""

import re
from collections import deque
from copy import copy
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from msgspec import structs

from notepick.platforms import PLATFORMS
from notepick.schemas.score import ScoreOptions
from notepick.scoring.scorer import Scorer
from notepick.services.records import Answer, Caller
from notepick.services.scoring import score_payload
from notepick.services.service import Service

POLLS_KEPT = 8
MAX_POLL_BYTES = 2**22

# Only the month of an envelope's date is read, so polls that differ in the rest of it score alike.
_DATE_KEYS = "|".join(re.escape(one.envelope_date) for one in PLATFORMS.values() if one.envelope_date)
_DATED = re.compile(rf'\{{\s*"(?:{_DATE_KEYS})"\s*:\s*"(\d{{4}}-\d\d)-\d\dT[\d:.+Z-]*"'.encode())


class _Poll(NamedTuple):
    request: tuple[object, ...]
    scorer: Scorer
    answer: Answer[Any]


class RecentPolls:
    """The latest answers, which serve again for the same key, options, version and listings."""

    def __init__(self, service: Service) -> None:
        self._service, self._polls = service, deque[_Poll](maxlen=POLLS_KEPT)

    def score(self, payload: bytes, options: ScoreOptions, caller: Caller) -> Answer[Any]:
        """Return what `score_payload` would, under this caller's request id and with a record of its own."""
        plain = payload.startswith((b"{", b"["))  # any other file may unpack to a great size
        if not plain or len(payload) > MAX_POLL_BYTES:
            return score_payload(self._service, payload, options, caller)
        dated, find = _DATED.match(payload), self._service.scorers.find
        request = (caller.key_id, dated and dated[1], payload[dated.end() if dated else 0 :], options)
        for poll in list(self._polls):
            if poll.request == request and poll.scorer is find(poll.scorer.bundle.platform, options.version):
                return _repeat(poll.answer, payload, caller)
        answer = score_payload(self._service, payload, options, caller)
        scorer = find(answer.response.model.platform, options.version)
        if scorer.bundle.version == answer.response.model.version:  # or a promotion came in between
            self._polls.append(_Poll(request, scorer, answer))
        return answer


def _repeat(earlier: Answer[Any], payload: bytes, caller: Caller) -> Answer[Any]:
    answer = copy(earlier)
    answer.response = earlier.response.model_copy(update={"request_id": caller.request_id})
    answer.json = earlier.json.replace(earlier.response.request_id.encode(), caller.request_id.encode(), 1)
    if record := earlier.record:
        exchange = structs.replace(record.exchange, listings=payload, response=answer.json)
        answer.record = replace(record, id=caller.request_id, created_at=datetime.now(UTC), exchange=exchange)
    return answer
