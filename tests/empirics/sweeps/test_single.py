import torch

from zipf_rhm import RHM
from zipf_rhm.empirics import train
from zipf_rhm.empirics.devices import torch_threads
from zipf_rhm.empirics.sweeps import single


def test_only_a_long_run_takes_several_threads_and_the_callers_number_returns(monkeypatch):
    monkeypatch.setattr(single, "available_cores", lambda: 4)
    monkeypatch.setattr(single, "finished_runs", lambda *_: [torch.get_num_threads()])
    with torch_threads(3):
        assert [train(RHM(m=m), P, device="cpu") for m, P in ((5, 100), (50, 10**6))] == [1, 4]
        assert torch.get_num_threads() == 3
