"""A history that does not behave as its definition says is refused before anything is learnt from it."""

import pytest

from notepick.errors import InputError
from notepick.platforms import added_platform, builtin_definition
from notepick.services.histories import read_files
from tests.platforms import acme


@pytest.fixture(scope="module")
def tape():
    return acme.tape(600)


def read(source, definition=acme.DEFINITION):
    platform = added_platform(definition)
    return read_files([source], platform.name, None, lambda *_: None, {platform.name: platform})


def with_interest(tape, times):
    return tape.Paid.where(tape.State != "Settled", tape.Principal + times * (tape.Paid - tape.Principal))


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda t: t.assign(Paid=with_interest(t, 1.85)), "bullet"),
        (lambda t: t.assign(Coupon=t.Coupon / 6), "monthly or flat"),
        (lambda t: t.assign(Months=t.Months // 12), "terms are in years"),
        (lambda t: t.assign(Coupon=t.Coupon * 1.5), "not an APR"),
        (lambda t: t.assign(Paid=with_interest(t, 0)), "principal and interest"),
        (lambda t: t.replace({"Written off": "Settled"}), "also covers loans that were written off"),
        (lambda t: t.assign(State=t.State.mask(t.index % 20 == 0, "Bankrupt")), "lacks 'Bankrupt'"),
    ],
)
def test_a_tape_that_contradicts_its_definition_is_refused(tape, change, says):
    with pytest.raises(InputError, match=says):
        read(change(tape))


def test_a_feature_that_the_tape_lacks_is_named(tape):
    assert read(tape).sources[0].notes == []
    (note,) = read(tape, acme.DEFINITION.replace('"Inquiries"', '"Enquiries"')).sources[0].notes
    assert note.startswith("No loan has a value for Enquiries.")


@pytest.mark.parametrize(
    ("name", "pattern"),
    [("lendingclub", "lendingclub/history/*"), ("prosper", "prosper/*.csv*"), ("bondora", "bondora/*")],
)
def test_real_histories_pass(real_data, name, pattern):
    definition = builtin_definition(name).replace(f'name = "{name}"', 'name = "copy"')
    assert len(read(max(real_data.glob(pattern), key=lambda path: path.stat().st_size), definition)) > 1000
