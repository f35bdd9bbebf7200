"""A history to a bundle, step by step."""

from collections.abc import Sequence
from contextlib import ContextDecorator
from datetime import date
from typing import get_args

import numpy as np
from joblib import Parallel, delayed
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from notepick.bundle.archive import named
from notepick.bundle.parts import Bundle
from notepick.errors import InputError
from notepick.features.encoder import Encoder
from notepick.loans.history import CHARGE_OFF_LAG, History
from notepick.loans.months import month_name
from notepick.numeric import Bools, Ints
from notepick.progress import Progress
from notepick.schemas.score import ModelName
from notepick.schemas.validation import ModelValidation, ValidationReport
from notepick.scoring.scorer import Scorer
from notepick.training.calibration import MaskedCopies
from notepick.training.encoding import fit_encoding
from notepick.training.fitting import fit_models
from notepick.training.leakage import refuse_leaks
from notepick.training.out_of_time import Validated, forecast, splits, validate, with_timing_drift
from notepick.training.payments import recovery_rate, with_payoff_months
from notepick.training.profile import fit_profile
from notepick.training.risk import fit_risk
from notepick.training.roll_rates import fit_roll_rates
from notepick.training.sample import Sample
from notepick.training.validation import measure

ALL: tuple[ModelName, ...] = get_args(ModelName)

MIN_LOANS, MIN_DEFAULTS = 500, 50
MIN_LOANS_OF_A_TERM = 50
MAX_TERMS = 8
MAX_LOANS, MAX_VALIDATION_LOANS, MAX_PROFILE_LOANS, MASKED_LOANS = 600_000, 150_000, 20_000, 3000

# Threads add up in another order, and those last digits would make the model depend on the number of cores.
_one_blas_thread: ContextDecorator = threadpool_limits.wrap(limits=1, user_api="blas")


@_one_blas_thread
def train(
    history: History,
    today: date,
    seed: int = 0,
    models: Sequence[ModelName] = ALL,
    progress: Progress | None = None,
) -> Bundle:
    """Fit and validate `blend` and the other `models`. The same history and seed give the same bundle."""
    report, rng = progress or (lambda *_: None), np.random.default_rng(seed)
    recovery, notes = recovery_rate(history)
    roll_rates = fit_roll_rates(history)
    history, undated = with_payoff_months(history, rng)
    rows, terms, accepted_terms, left_out = _training_rows(history)
    history = history.take(rng.permutation(rows)[:MAX_LOANS])
    refuse_leaks(history)
    graded, ungraded = _graded(history)
    notes += undated + left_out + ungraded

    report("Encoding", 0, 1)
    head = history.take(np.arange(min(len(history), MAX_VALIDATION_LOANS)))
    encoder = Encoder(fit_encoding(head.loans, head.observed().defaulted), history.loans.layout)
    whole = Sample.of(history, encoder, terms, graded)
    sample = whole.take(np.arange(len(head)))
    if not np.ptp(sample.features.values, axis=0).any():
        message = "Every loan has the same amount, term and rate, so there is nothing to learn from."
        raise InputError(message, code="loans_all_alike")
    typical = head.loans.take(np.flatnonzero(sample.graded)[:MAX_PROFILE_LOANS])
    # What a rate says of a missing grade changes as a platform reprices, so the newest loans are masked.
    newest_graded = np.lexsort((head.issued, sample.graded))[-min(MASKED_LOANS, sample.graded.sum()) :]
    copies = MaskedCopies.of(head.loans.take(newest_graded), encoder, terms)
    report("Encoding", 1, 1)

    divisions, fits = list(splits(sample, head)), []
    if not divisions:
        raise InputError(
            "The oldest or the newest loans in this history all defaulted, so the other loans of those "
            "months seem to have been left out. Train on every loan issued, running ones too.",
            code="defaults_only_period",
        )
    samples = [whole, *(split.training for split in divisions)]
    report("Fitting", 0, len(samples))
    jobs = (delayed(fit_models)(one, models, copies, seed) for one in samples)
    for fit in Parallel(n_jobs=-1, prefer="threads", return_as="generator")(jobs):
        fits.append(fit)
        report("Fitting", len(fits), len(samples))
    final, *earlier = fits
    forecasts = forecast(sample, divisions, earlier)
    validated = {name: validate(name, forecasts, sample, final.hazards) for name in final.models}

    blend = validated["blend"]
    later, newest = head.take(blend.rows), month_name(int(history.issued.max()))
    bundle = Bundle(
        platform=history.loans.layout.platform,
        definition=history.loans.layout.definition,
        version=today.isoformat(),
        encoding=encoder.encoding,
        missing_weights=final.missing_weights,
        hazards=with_timing_drift(final.hazards, sample, divisions, earlier),
        models={name: replace(model, decay=validated[name].decay) for name, model in final.models.items()},
        prior=final.prior,
        recovery_rate=recovery,
        roll_rates=roll_rates,
        risk=fit_risk(later, blend.probability, blend.observed_share, seed),
        profile={},
        validation=ValidationReport(
            loans=len(history),
            issued_from=month_name(int(history.issued.min())),
            issued_through=newest,
            sources=list(history.sources),
            terms=accepted_terms,
            fields=encoder.encoding.fields,
            recovery_rate=recovery,
            models={name: _report(later, one, newest) for name, one in validated.items()},
            notes=notes + _scope(len(rows), later, accepted_terms),
        ),
    )
    probability = Scorer(bundle).assess(typical).default_probability
    return named(replace(bundle, profile=fit_profile(typical, encoder.encoding, probability)), today)


def _is_enough(defaulted: Bools) -> bool:
    return len(defaulted) >= MIN_LOANS and min(defaulted.sum(), (~defaulted).sum()) >= MIN_DEFAULTS


def _training_rows(history: History) -> tuple[Ints, list[int], list[int], list[str]]:
    """Find the loans old enough to have shown a default. Also returns their reference and accepted terms."""
    observed, term = history.observed(), history.loans.term_months
    seasoned = observed.window > 0
    terms, accepted = reference_terms(term[seasoned])
    kept = seasoned & np.isin(term, accepted)
    if not _is_enough(observed.defaulted[kept]):
        raise InputError(
            f"Training needs {MIN_LOANS} loans over {CHARGE_OFF_LAG} months old, with {MIN_DEFAULTS} "
            f"defaults and as many others. This history has {kept.sum():,}, "
            f"with {observed.defaulted[kept].sum():,} defaults.",
            code="too_few_outcomes",
        )
    reasons = {
        "are too new for a charge-off to have shown": (~seasoned).sum(),
        f"have a term shared by fewer than {MIN_LOANS_OF_A_TERM} loans": (seasoned & ~kept).sum(),
    }
    notes = [f"{loans:,} loans {why}, and were left out." for why, loans in reasons.items() if loans]
    return np.flatnonzero(kept), terms, accepted, notes


def reference_terms(term_months: Ints) -> tuple[list[int], list[int]]:
    """Choose the terms that get hazards of their own, and those that need no extrapolation.

    A few terms are each learnt alone. Many are grouped by quantile, and all in their range are accepted.
    That range ends at the longest term with enough loans near it, so that a stray one vouches for nothing.
    """
    terms, counts = np.unique(term_months, return_counts=True)
    common = counts >= MIN_LOANS_OF_A_TERM
    if len(terms) <= MAX_TERMS or (common.sum() <= MAX_TERMS and counts[~common].sum() < 0.01 * counts.sum()):
        return terms[common].tolist(), terms[common].tolist()
    near = ((terms <= terms[:, None]) & (terms >= 0.8 * terms[:, None])) @ counts
    longest = max(terms[near >= MIN_LOANS_OF_A_TERM], default=terms[-1])
    shares = np.linspace(0, 1, MAX_TERMS + 1)[1:]
    ends = np.unique(np.quantile(term_months[term_months <= longest], shares, method="lower"))
    return ends.tolist(), list(range(terms[0], longest + 1))


def _graded(history: History) -> tuple[Bools, list[str]]:
    """Mark the loans to calibrate and validate on: those with a grade, if they are enough."""
    graded = ~np.isnan(history.loans.role("sub_grade"))
    if graded.all() or not _is_enough(
        history.observed().defaulted[:MAX_VALIDATION_LOANS][graded[:MAX_VALIDATION_LOANS]]
    ):
        return np.ones_like(graded), []
    return graded, [
        f"{(~graded).sum():,} loans have no grade. They are learnt from, but set no default rate."
    ]


def _scope(loans: int, later: History, terms: list[int]) -> list[str]:
    first, last = int(later.issued.min()), int(later.issued.max())
    validation = (
        f"The figures are of {len(later):,} loans issued from {month_name(first)} to {month_name(last)}, "
        "each forecast by a model that learnt from earlier loans only."
    )
    if first == last:
        validation = "The loans are too close in time to test a forecast, so the figures may be too good."
    span = ", ".join(map(str, terms)) if len(terms) <= MAX_TERMS else f"{terms[0]} to {terms[-1]}"
    notes = [validation, f"The terms learnt are {span} months. Any other is extrapolated from these."]
    if loans > MAX_LOANS:
        notes.append(f"The models learnt from a random {MAX_LOANS:,} of the {loans:,} loans.")
    return notes


def _report(later: History, validated: Validated, newest: str) -> ModelValidation:
    decay, report = validated.decay, measure(later, validated.probability, validated.observed_share)
    settings = {"retention": decay.retention, "yearly_fade": decay.fade, "yearly_drift": decay.drift}
    return report.model_copy(update={"settings": settings, "trained_through": newest})
