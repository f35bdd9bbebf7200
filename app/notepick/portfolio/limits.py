"""The `limits` option: the greatest share of budget plus holdings in a grade, term, state or purpose."""

from dataclasses import dataclass

import numpy as np

from notepick.errors import InputError
from notepick.ingest import Holdings
from notepick.loans.columns import Loans
from notepick.numeric import Bools, Ints
from notepick.portfolio.filters import named_field, stored_value
from notepick.portfolio.room import NOTE
from notepick.schemas.portfolio import PortfolioOptions


@dataclass(frozen=True)
class Groups:
    """A group is the loans with one value of one limited field."""

    of_loan: Ints  # [loan, limited field]
    notes: Ints  # [group]: how many more it may take
    names: list[str]  # [group]: "term 60 (30%)"
    unknown: list[tuple[Bools, str]]  # the loans that a limit cannot place, and why
    warnings: list[str]


def limit_groups(loans: Loans, options: PortfolioOptions, holdings: Holdings | None) -> Groups:
    of_loan = np.zeros((len(loans), len(options.limits)), dtype=np.int64)
    notes, names, unknown, warnings = list[int](), list[str](), list[tuple[Bools, str]](), list[str]()
    owned = np.zeros(0) if holdings is None else holdings.dollars
    whole = options.budget + owned.sum()
    for place, (name, limit) in enumerate(options.limits.items()):
        field, where = named_field(loans, "limits", name), f"limits.{name}"
        if not field.choices and field.name != loans.layout.roles["term"]:
            raise InputError(f"{where}: a limit needs a field with labels, such as grade, term or state.")
        if limit == {}:
            raise InputError(f"{where} is empty. Give one share for every value, or shares by value.")
        by_value: dict[float, float] = {}
        for label, share in limit.items() if isinstance(limit, dict) else ():
            value = stored_value(field, where, label)
            by_value[value] = min(share, by_value.get(value, 1.0))

        values = loans[field.name]
        owned_values = np.zeros(0) if holdings is None else holdings.loans[field.name]
        unknown.append((np.isnan(values), f"Its {name} is unknown, so the limit cannot place it."))
        if unplaced := owned[np.isnan(owned_values)].sum():
            warnings.append(
                f"${unplaced:,.2f} of holdings have no {name}. They count in the total but under no {name} "
                "limit, so the true shares may be higher."
            )
        present = np.unique(np.concatenate([values, owned_values]))
        present = present[~np.isnan(present)]
        if len(loans) and not field.choices:  # any number passes for a term, so a slip would go unseen
            absent = sorted(by_value.keys() - set(present.tolist()))
            warnings += [f"No listing has {name} {value:g}, so its limit does nothing." for value in absent]
        of_loan[:, place] = len(notes) + np.searchsorted(present, values)
        for value in present.tolist():
            share = by_value.get(value, 1.0) if isinstance(limit, dict) else limit
            held = owned[owned_values == value].sum()
            label = field.choices[int(value)] if field.choices else f"{value:g}"
            names.append(f"{name} {label} ({share * 100:.4g}%)")
            notes.append(max(0, int((share * whole - held) / NOTE + 1e-9)))
            if held > share * whole + 0.005:
                warnings.append(
                    f"The limit on {names[-1]} cannot be met: holdings alone are {held / whole:.1%}. "
                    "Nothing more is bought there."
                )
    return Groups(of_loan, np.array(notes, dtype=np.int64), names, unknown, warnings)
