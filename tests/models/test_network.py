import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score

import deltabmi
from deltabmi.models.base import Trainer
from deltabmi.models.ecg.convolution import tiled_convolution
from deltabmi.models.ecg.network import dropout
from deltabmi.models.ecg.spatial import SpatialRidge
from deltabmi.models.hardware import choose_hardware
from scripts.benchmarks.plain import PlainNetwork


def network_of(name, **options):
    torch.manual_seed(0)
    ensemble = deltabmi.build("model", name, members=1, **options).build()
    torch.nn.init.normal_(ensemble.networks[0].head.weight)
    return ensemble


def test_resnet_paper_is_the_published_network_also_with_its_batch_norms_folded():
    ours, plain = network_of("resnet_paper").networks[0], PlainNetwork()
    signal = torch.randn(2, 8, 4096)
    with torch.no_grad():
        ours(signal)  # gives the batch norms something to fold
        for theirs, own in zip(plain.state_dict().values(), ours.state_dict().values(), strict=True):
            theirs.copy_(own.reshape(theirs.shape))
        expected = plain.eval()(signal)
        torch.testing.assert_close(ours.eval()(signal), expected, rtol=1e-3, atol=1e-3)
        ours.fold_batch_norms()
        torch.testing.assert_close(ours(signal), expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    "options", [{}, {"leads": ["I"]}, {"rate": 500}, {"rate": 250, "width": 0.5, "depth": 2}, {"head": "flatten"}]
)
def test_any_shape_predicts_and_responds_to_voltage(options):
    ensemble = network_of("resnet", **options).eval()
    signals = 0.2 * torch.randn(3, len(options.get("leads", range(8))), 10 * options.get("rate", 100))
    targets = torch.randn(3, 5)
    ensemble.scale_inputs(signals)
    ensemble.aim_at(targets)
    ensemble.fit_ridge([(signals, targets)])
    with torch.no_grad():
        assert ensemble(signals).shape == (3,)
        assert not torch.allclose(ensemble(signals), ensemble(2 * signals), atol=1e-3)


def test_dropout_drops_a_fifth_and_keeps_the_mean():
    ones = torch.ones(16, 33, 1, 999).contiguous(memory_format=torch.channels_last)
    dropped = dropout(ones, 0.2)
    assert (dropped == 0).float().mean((0, 2, 3)).numpy() == pytest.approx(np.full(33, 0.2), abs=0.015)
    assert dropped.mean().item() == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize(("features", "bf16"), [({"avx2": True}, False), ({"avx512_bf16": True}, True)])
def test_bf16_only_where_the_cpu_has_it(monkeypatch, features, bf16):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features)
    assert choose_hardware(Trainer("cpu", "auto", None, None)).bf16 == bf16


@given(st.integers(1, 5), st.sampled_from([13, 16, 17]), st.integers(20, 150), st.integers(0, 8))
def test_the_tiled_convolution_and_its_gradients_are_those_of_torch(stride, kernel, samples, padding):
    torch.manual_seed(0)
    x, weight = torch.randn(3, samples, 4, requires_grad=True), torch.randn(5, 4, kernel, requires_grad=True)
    ours = tiled_convolution(x, weight, stride, padding)
    direct = torch.nn.functional.conv1d(x.transpose(1, 2), weight, None, stride, padding).transpose(1, 2)
    upstream = torch.randn_like(direct)
    results = [(y, *torch.autograd.grad(y, (x, weight), upstream)) for y in (ours, direct)]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("planted", [True, False])
def test_the_spatial_ridge_is_scikit_learns_and_finds_only_a_planted_coupling(planted):
    torch.manual_seed(0)
    coupling, signals = torch.rand(600), torch.randn(600, 2, 1000)
    signals[:, 1] += 2 * coupling[:, None] * signals[:, 0]
    target = coupling if planted else torch.rand(600)
    ridge = SpatialRidge(2)
    ridge.scale_to(signals[:400])
    ridge.fit(zip(signals[:400].split(64), target[:400].split(64), strict=True))
    features = ridge._features(signals)[:, :-1].double()
    expected = Ridge().fit(features[:400], target[:400]).predict(features[400:])
    np.testing.assert_allclose(ridge(signals[400:]), expected, atol=1e-4)
    assert r2_score(target[400:], expected) > 0.85 if planted else r2_score(target[400:], expected) < 0.02
