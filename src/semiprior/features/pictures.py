"""Decoding and resizing pictures for a pretrained model."""

import io

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from semiprior.errors import DataError
from semiprior.io.pictures import Picture, content_of

_WHITE, _LIGHT = 255, 200
# The brightest value of a picture of floats or long integers is taken to be the first that fits.
_RANGES = (1, 255, 65_535)


def opened(picture: str | Picture) -> Image.Image:
    try:
        with Image.open(io.BytesIO(content_of(picture))) as image:
            return ImageOps.exif_transpose(image)
    except UnidentifiedImageError as error:
        raise DataError(f"{name_of(picture)}: this is not a readable image.") from error
    except Exception as error:  # Pillow's decoders raise almost anything on a damaged file
        raise DataError(f"{name_of(picture)}: this is not a readable image: {error}") from error


def name_of(picture: str | Picture) -> str:
    return str(picture.path if isinstance(picture, Picture) else picture)


def as_jpeg(picture: str | Picture, longest_side: int, quality: int) -> bytes:
    """It is drawn anew, and so holds nothing of the file but its pixels."""
    image = opened(picture)
    scale = min(1, longest_side / max(image.size))
    width, height = (max(1, round(scale * side)) for side in image.size)
    drawn = Image.fromarray(whole(image, height, width, name_of(picture)).astype("uint8"))
    drawn.save(stream := io.BytesIO(), "JPEG", quality=quality)
    return stream.getvalue()


def whole(image: Image.Image, height: int, width: int, name: str) -> np.ndarray:
    """The whole picture resized, shaped (height, width, 3), from 0 to 255."""
    if image.mode.startswith(("I", "F")):
        grey = Image.fromarray(_scaled(image, name)).resize((width, height))
        return np.asarray(grey).clip(0, _WHITE)[..., np.newaxis].repeat(3, axis=2)
    return np.asarray(_opaque(image).resize((width, height)), np.float32)


def stretched(image: Image.Image) -> Image.Image:
    """The picture in RGB, with deep pixels min-max scaled: for a model that `crops`."""
    if image.mode.startswith(("I", "F")):
        pixels = np.asarray(image, np.float64)
        image = Image.fromarray(np.uint8(_WHITE * (pixels - pixels.min()) / (np.ptp(pixels) or 1)))
    return image.convert("RGB")


def _scaled(image: Image.Image, name: str) -> np.ndarray:
    """Scale deep pixels by a fixed range, so that a dark frame stays darker than a bright one."""
    pixels = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
    ranges = _RANGES if image.mode == "F" else _RANGES[-1:]
    # Filters overshoot a little.
    fitting = [top for top in ranges if pixels.max() <= 1.25 * top]
    if not fitting or pixels.min() < -pixels.max() / 10:
        raise DataError(
            f"{name}: its pixels run from {pixels.min():g} to {pixels.max():g}, so nothing "
            "says which is black and which white. Save the pictures with 8 or 16 bits."
        )
    return pixels * np.float32(_WHITE / fitting[0])


def _opaque(image: Image.Image) -> Image.Image:
    """Composite on white; or on black, if what it shows is itself nearly white."""
    if not image.has_transparency_data:
        return image.convert("RGB")
    image = image.convert("RGBA")
    grey, alpha = np.asarray(image.convert("LA"), float).transpose(2, 0, 1)
    is_light = (grey * alpha).sum() > _LIGHT * alpha.sum()
    ground = Image.new("RGBA", image.size, "black" if is_light else "white")
    return Image.alpha_composite(ground, image).convert("RGB")
