import torch

from detector.training.networks.muon import Float32Muon


def stepped(optimiser_class, gradient):
    weights = torch.nn.Parameter(torch.zeros_like(gradient))
    weights.grad = gradient.clone()
    optimiser_class([weights], lr=1).step()
    return weights.detach()


def test_it_takes_torchs_step_without_rounding_it_to_bfloat16():
    gradient = torch.randn(32, 96, generator=torch.Generator().manual_seed(0))

    ours, torchs = stepped(Float32Muon, gradient), stepped(torch.optim.Muon, gradient)

    assert (ours - torchs).norm() < 0.03 * torchs.norm()
    assert torch.equal(torchs, torchs.bfloat16().float())
    assert not torch.equal(ours, ours.bfloat16().float())
