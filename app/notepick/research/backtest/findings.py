"""A back-test's results in plain sentences, losses included."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from notepick.schemas.research import LeftOut, Result, Strategy

JUDGED: tuple[Strategy, ...] = ("max_sharpe", "max_return", "recommended", "mdp")


def findings(results: Sequence[Result], left_out: Sequence[LeftOut]) -> list[str]:
    by_name = {(one.term, one.strategy): one for one in results}
    terms = dict.fromkeys(one.term for one in results)
    judged = [
        _verdict(by_name[term, name], by_name[term, "highest_rate"]) for term in terms for name in JUDGED
    ]
    return [*judged, *omissions(left_out)]


def omissions(left_out: Sequence[LeftOut]) -> Iterator[str]:
    groups: dict[tuple[int, str], list[LeftOut]] = defaultdict(list)
    for one in left_out:
        groups[one.term, one.reason].append(one)
    for (term, reason), group in sorted(groups.items()):
        first, last = group[0].month, group[-1].month
        when = first if len(group) == 1 else f"{len(group)} months from {first} to {last}"
        yield f"Left out: {sum(one.loans for one in group):,} {term}-month loans of {when}. {reason}"


def _verdict(one: Result, highest_rate: Result) -> str:
    subject = f"{one.term} months: {one.strategy}"
    if one.annual_return is None or one.advantage is None:
        return f"{subject} bought nothing, as no loan passed."
    if one.advantage_interval is None:
        doubt = "on too few months to tell from chance"
    elif one.advantage_interval[0] <= 0 <= one.advantage_interval[1]:
        doubt = "which chance could explain"
    else:
        doubt = "more than chance explains"
    verb = "beat" if one.advantage > 0 else "lost to"
    sentences = [
        f"{subject} earned {one.annual_return:.1%} a year and {verb} equal_weight by "
        f"{100 * abs(one.advantage):.1f} points, {doubt}."
    ]
    simple = highest_rate.annual_return
    if one.strategy.startswith("max_") and simple is not None and one.annual_return < simple:
        sentences.append(f"It lost to highest_rate, which earned {simple:.1%} with no model.")
    if one.strategy == "mdp":
        sentences.append("That is the median seed's result: with one loan a month, a single run is a gamble.")
    elif (actual := one.default_rate or 0) > (predicted := one.predicted_default_rate or 0):
        sentences.append(f"{actual:.1%} of its picks defaulted, against {predicted:.1%} predicted.")
    if one.cohorts_unfilled:
        tested = highest_rate.cohorts
        sentences.append(
            f"In {one.cohorts_unfilled} of {tested} months too few loans passed to fill its budget."
        )
    return " ".join(sentences)
