import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tacitfit._cli import main
from tacitfit._experiments.sparse.image import load_ink

STROKE = np.zeros((12, 20), np.uint8)
STROKE[4:8, 3:9] = np.linspace(80, 255, 6)


def cutout():
    """Ink on a transparent background, under which an editor has left the old pixels."""
    hidden = np.random.default_rng(0).integers(0, 256, (*STROKE.shape, 3), np.uint8)
    return np.dstack([np.where(STROKE[..., None], 0, hidden), STROKE])


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("light on dark.png", STROKE),
        ("dark on light.png", 255 - STROKE),
        ("sixteen bits.png", STROKE * np.uint16(257)),
        ("colour.bmp", np.dstack([STROKE, STROKE // 2, 0 * STROKE])),
        ("cutout.png", cutout()),
        ("cutout.tiff", cutout()),
    ],
)
def test_the_same_picture_in_any_form_gives_the_same_ink(tmp_path, name, pixels):
    Image.fromarray(pixels).save(tmp_path / name)
    np.testing.assert_allclose(load_ink(tmp_path / name), STROKE / 255, atol=1e-6)


def test_the_digit_is_padded_until_a_fifth_is_ink():
    ink = load_ink(None)
    assert np.mean(ink > 0) <= 0.2 < np.mean(ink[1:-1, 1:-1] > 0)


def test_a_photograph_is_shrunk_and_padded(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (600, 800, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "photo.jpg")
    ink = load_ink(tmp_path / "photo.jpg")
    assert np.mean(ink > 0) <= 0.2
    assert max(ink.shape) <= 64


def test_your_own_image_is_recovered(tmp_path):
    Image.fromarray(STROKE).save(tmp_path / "stroke.png")
    options = ["--image", str(tmp_path / "stroke.png"), "--threads", "1", "--out", str(tmp_path)]
    assert main(["reproduce", "image", *options]) == 0
    fitted = pd.read_csv(tmp_path / "image.csv").fitted.to_numpy().reshape(3, *STROKE.shape)
    assert np.abs(fitted - STROKE / 255).max() < 0.05


@pytest.mark.parametrize("name", ["blank.png", "text.png", "text.jpg", "absent.png"])
def test_an_unusable_image_is_named_before_any_work(tmp_path, capsys, name):
    Image.fromarray(0 * STROKE).save(tmp_path / "blank.png")
    for text in ("text.png", "text.jpg"):
        (tmp_path / text).write_text("no picture")
    assert (
        main(["reproduce", "all", "--image", str(tmp_path / name), "--out", str(tmp_path / "results")]) == 2
    )
    assert name in capsys.readouterr().err
    assert not (tmp_path / "results").exists()
