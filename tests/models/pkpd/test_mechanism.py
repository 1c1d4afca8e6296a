import pytest

import jaxhormone
from jaxhormone import InputError, Mechanism, Parameter


def mechanism(base=Parameter(5), initial=lambda time, own: own["base"]):  # noqa: B008
    return Mechanism({"base": base}, initial, lambda time, state, drug, own: state)


@pytest.mark.parametrize(
    ("own", "remedy"),
    [
        (mechanism(15), "Give a Parameter"),
        (mechanism(Parameter(5, "Log")), "link is one of log"),
        (mechanism(initial=lambda time, own: (time, time)), "Give `observe`"),
        (mechanism(initial=lambda time, own: max(time, 1)), "Use jax.numpy"),
        (mechanism(), "No response"),
    ],
)
def test_an_unsound_or_idle_mechanism_is_refused(own, remedy):
    with pytest.raises(InputError, match=remedy):
        jaxhormone.fit_pkpd(jaxhormone.simulate("pkpd").series, mechanism=own, pk_only=True)
