import pytest

from zipf_rhm import RHM, InputError
from zipf_rhm.empirics import error_by_rank, train
from zipf_rhm.theory import Geometric


@pytest.mark.parametrize("rules", [{"a": 1.5}, {"a": 1.5, "layer": 2}, {"laws": {2: Geometric(0.3)}}])
def test_errors_by_rank_add_up_to_the_test_error(rules):
    run = train(RHM(m=5, **rules), 300, width=64)
    table = error_by_rank(run, samples=40_000)
    assert table.share.sum() == pytest.approx(1)
    assert table.share @ table.error == pytest.approx(run.outcome.error, abs=0.004)
    assert table.error.iloc[-1] > 3 * table.error.iloc[0]


def test_errors_by_rank_follow_the_runs_task():
    run = train(RHM(m=3, v=6), 200, width=16, task="last_token")
    table = error_by_rank(run, samples=20_000)
    assert table.share @ table.error == pytest.approx(run.outcome.error, abs=0.008)


@pytest.mark.parametrize("request_", [{"layer": 3}, {"ranks": [4]}])
def test_what_does_not_exist_is_refused(request_):
    with pytest.raises(InputError):
        error_by_rank(train(RHM(m=3), 10, width=16), **request_)
