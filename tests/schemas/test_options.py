import pytest

from notepick.errors import InputError
from notepick.schemas.options import option_error, parse_options
from notepick.schemas.portfolio import PortfolioOptions


@pytest.mark.parametrize(
    ("given", "sentence"),
    [
        ({"precision": 99}, "precision must be less than 100%, which is 1 as a fraction."),
        ({"max_volatility": 0}, "max_volatility must be more than 0%, which is 0 as a fraction."),
        ({"limits": {"term": 2}}, "limits (term) must be at most 100%, which is 1 as a fraction."),
        (
            {"limits": {"term": {"60": 2}}},
            "limits (term, 60) must be at most 100%, which is 1 as a fraction.",
        ),
        ({"paths": 10**6}, "paths must be at most 100,000."),
        ({"paths": 100.5}, "paths must be a whole number."),
        ({"beta": float("nan")}, "beta must be a number."),
        ({"stress": "war"}, "stress must be a number or 'recession'."),
        ({"stress": -1}, "stress must be more than 0."),
        ({"filters": {"grade": {"in": "A"}}}, "filters (grade, in) must be a list."),
        ({"budget": None}, "budget is needed."),
    ],
)
def test_a_refused_option_is_one_sentence_with_its_name_and_unit(given, sentence):
    with pytest.raises(InputError) as refusal:
        parse_options(PortfolioOptions, {"budget": 100} | given)
    assert str(refusal.value) == f"The option {sentence}"


def test_an_option_is_named_as_the_caller_spells_it():
    error = option_error([{"type": "extra_forbidden", "loc": ("query", "precission")}], "--{}".format)
    assert (str(error), error.code) == ("There is no option --precission.", "unknown_option")
