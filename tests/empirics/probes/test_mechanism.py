from dataclasses import replace

import pytest
import torch

from zipf_rhm import RHM, InputError
from zipf_rhm.empirics import CNN, error_by_rank, synonym_sensitivity, train


@pytest.mark.parametrize("layer", [1, 2])
def test_errors_by_rank_add_up_to_the_test_error(layer):
    run = train(RHM(m=5, a=1.5, layer=layer), 300, width=64)
    table = error_by_rank(run, samples=40_000)
    assert table.share.sum() == pytest.approx(1)
    assert table.share @ table.error == pytest.approx(run.outcome.error, abs=0.004)
    assert table.error.iloc[-1] > 3 * table.error.iloc[0]


def test_training_makes_the_top_layer_blind_to_common_synonyms():
    run = train(RHM(m=6, a=2), 1500, width=128)
    torch.manual_seed(0)
    trained, fresh = (
        synonym_sensitivity(one).query("hidden_layer == 2").set_index("rank").sensitivity
        for one in (run, replace(run, network=CNN(run.settings.rhm, 128)))
    )
    assert fresh.mean() == pytest.approx(1, abs=0.2)
    assert trained[2] < fresh[2] / 2
    assert trained[6] > 1.5 * trained[2]


def test_probes_refuse_what_does_not_exist():
    run = train(RHM(m=3), 10, width=16, network="fcn")
    for probe in (
        lambda: error_by_rank(run, 3),
        lambda: error_by_rank(run, ranks=[4]),
        lambda: synonym_sensitivity(run, modules=["absent"]),
        lambda: synonym_sensitivity(run.network),
    ):
        with pytest.raises(InputError):
            probe()
