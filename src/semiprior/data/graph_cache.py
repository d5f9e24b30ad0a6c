"""Each row's neighbours on disk, under a digest of the rows. They depend on no label or rule."""

import hashlib
from contextlib import suppress

from torch import Tensor

from semiprior import __version__
from semiprior.data.neighbours import NEIGHBOURS, nearest
from semiprior.errors import ModelFileError
from semiprior.files import cache_folder
from semiprior.tensor_file import Format, read_tensors, write_tensors

_FORMAT = Format("semiprior neighbours", version=1, noun="graph", cure="")
# A search with fewer multiplications than this takes under a tenth of a second.
_LEAST_WORK = 2e9
_MOST_FILES = 32


def cached_neighbours(points: Tensor) -> tuple[Tensor, Tensor]:
    """As `nearest` gives them. A cache that cannot be used only costs time."""
    if len(points) * points.numel() < _LEAST_WORK:
        return nearest(points, points, NEIGHBOURS, skip_first=True)
    digest = hashlib.sha256(repr((__version__, points.shape, points.device.type)).encode())
    digest.update(points.contiguous().numpy(force=True).data)
    with suppress(OSError, ModelFileError):
        found = read_tensors(cache_folder() / "graphs" / digest.hexdigest(), _FORMAT).tensors
        return found["neighbours"].to(points.device), found["closeness"].to(points.device)
    neighbours, closeness = nearest(points, points, NEIGHBOURS, skip_first=True)
    with suppress(OSError):
        folder = cache_folder() / "graphs"
        folder.mkdir(parents=True, exist_ok=True)
        tensors = {"neighbours": neighbours.cpu(), "closeness": closeness.cpu()}
        write_tensors(folder / digest.hexdigest(), _FORMAT, {}, tensors, private=True)
        for old in sorted(folder.iterdir(), key=lambda file: file.stat().st_mtime)[:-_MOST_FILES]:
            old.unlink()
    return neighbours, closeness
