"""Summaries and plots of diagrams. The literal figures are what giotto-tda 0.6.2 printed."""

import gudhi
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.ndimage import gaussian_filter

from bitsleuth.core.errors import OutputError
from bitsleuth.render.topology import save_barcode, save_diagram
from bitsleuth.topology import (
    Amplitude,
    BettiCurve,
    CubicalPersistence,
    HeatKernel,
    HeightFiltration,
    PersistenceEntropy,
    bars_by_dimension,
)

DIAGRAMS = np.array([[[0, 4, 0], [1, 2, 0], [2, 3, 1]], [[0, 1.4, 0], [0, 0, 0], [2, 2, 1]]])
METRICS = ["wasserstein", "bottleneck", "betti", "heat", "landscape"]
BLANK = CubicalPersistence().fit_transform(HeightFiltration().fit_transform(np.zeros((1, 5, 5))))


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (PersistenceEntropy(normalize=True), [[0.3109, -1], [0, -1]]),
        (Amplitude("wasserstein"), [[2.0616, 0.5], [0.7, 0]]),
        (Amplitude("wasserstein", {"p": 1}), [[2.5, 0.5], [0.7, 0]]),
        (Amplitude("bottleneck"), [[2, 0.5], [0.7, 0]]),
        (Amplitude("bottleneck", order=2), [[2.0616], [0.7]]),
        (Amplitude("betti", {"n_bins": 5}), [[2.6458, 1], [1.4142, 0]]),
        (Amplitude("heat", {"n_bins": 5, "sigma": 0.01}), [[2, 5.6569], [1.4142, 0]]),
        (Amplitude("heat", {"n_bins": 5, "sigma": 0.01, "p": 1}), [[4, 2], [2, 0]]),
        (Amplitude("landscape", {"n_bins": 5}), [[2.4495, 0.3062], [0.4, 0]]),
        (BettiCurve(5), [[[1, 2, 1, 1, 0], [1, 1, 1, 1, 0]], [[1, 1, 0, 0, 0], [0] * 5]]),
    ],
    ids=repr,
)
def test_summaries_equal_giottos(model, expected):
    assert_allclose(model.fit_transform(DIAGRAMS), expected, atol=1e-4)


def test_heat_equals_giottos():
    picture = HeatKernel(sigma=0.5, n_bins=5).fit_transform(DIAGRAMS)[0, 0]
    assert_allclose(picture[0], [0.6187, 0.0839, 0.0002, 0, 0], atol=1e-4)
    assert_allclose(picture[2], [0.0839, 0.6074, 0, -0.0112, -0.0002], atol=1e-4)


def test_amplitudes_and_betti_numbers_agree_with_gudhi():
    image = np.random.default_rng(0).random((15, 15))
    diagrams = CubicalPersistence([1]).fit_transform([image])
    distance = gudhi.bottleneck_distance(bars_by_dimension(diagrams[0])[1], np.empty((0, 2)), 0)
    for model in (Amplitude("bottleneck"), Amplitude("wasserstein", {"p": 1e6})):
        assert model.fit_transform(diagrams)[0, 0] == pytest.approx(distance)
    cubes = gudhi.CubicalComplex(top_dimensional_cells=image)
    cubes.compute_persistence()
    curve = BettiCurve(30).fit(diagrams)
    expected = [cubes.persistent_betti_numbers(at, at)[1] for at in curve.samplings_[1]]
    assert curve.transform(diagrams)[0, 0].tolist() == expected


@pytest.mark.parametrize(
    "model", [PersistenceEntropy(), BettiCurve(), HeatKernel(), *map(Amplitude, METRICS)], ids=repr
)
def test_padding_order_and_blank_images_do_no_harm(model):
    padded = np.concatenate([DIAGRAMS, np.tile([9.0, 9, 0], (2, 3, 1))], axis=1)[:, ::-1]
    expected = model.fit_transform(DIAGRAMS)
    assert_allclose(model.transform(padded), expected)
    assert_array_equal(model.fit_transform(BLANK), -isinstance(model, PersistenceEntropy))
    assert np.isfinite(model.transform(DIAGRAMS)).all()


@pytest.mark.parametrize("save", [save_diagram, save_barcode])
def test_plots_show_each_dimension_and_survive_having_no_bars(save, tmp_path):
    def colours(diagram):
        save(diagram, tmp_path / "plot.png", title="$1 ^_ $2")
        with Image.open(tmp_path / "plot.png") as picture:
            pixels = np.array(picture.convert("RGB"), int)[:, : picture.width * 3 // 4]
        blueness = pixels[..., 2] - pixels[..., 0]
        return bool((blueness > 50).any()), bool((blueness < -50).any())

    assert colours(DIAGRAMS[0]) == (True, True)
    assert colours([[0, np.inf, 0]]) == (True, False)
    assert colours(BLANK[0]) == colours(np.empty((0, 3))) == (False, False)


def test_plots_refuse_a_stack_and_an_unknown_format(tmp_path):
    with pytest.raises(ValueError, match="one diagram"):
        save_diagram(DIAGRAMS, tmp_path / "plot.png")
    with pytest.raises(OutputError, match=r"\.png or \.svg"):
        save_barcode(DIAGRAMS[0], tmp_path / "plot")
    assert list(tmp_path.iterdir()) == []


def test_a_gaussian_far_wider_than_the_picture_is_still_scipys():
    density = np.zeros((5, 5))
    density[4, 0], density[0, 4] = 16, -16
    wanted = gaussian_filter(density, 400, mode="constant")[::-1]
    found = HeatKernel(sigma=100, n_bins=5).fit_transform([[[0, 1, 0]]])[0, 0]
    assert_allclose(found, wanted, atol=abs(wanted).max() / 1e4)


@pytest.mark.parametrize("pixel", [-1, 0.5])
def test_an_image_that_is_not_binary_is_refused(pixel):
    with pytest.raises(ValueError, match="pixels"):
        HeightFiltration().fit_transform([[[1, pixel], [pixel, 1]]])
