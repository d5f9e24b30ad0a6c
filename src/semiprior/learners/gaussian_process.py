"""Gaussian-process regression with automatic relevance determination (Rasmussen and Williams)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from semiprior.data.regression import RegressionData
from semiprior.features.centroids import landmarks
from semiprior.features.neighbours import spaced
from semiprior.features.patterns import firsts_of
from semiprior.learners.regression import Scaled, by_target
from semiprior.models.kernel import gaussian_kernel, squared_distances
from semiprior.models.warped import WarpedKernelModel
from semiprior.training.run import Run

_MOST_TUNED, _MOST_ROWS, _MOST_SEEN = 400, 10_000, 4000
_LANDMARKS = (300, 800)
_STEPS, _RATE = 30, 0.15
_OWN_DEVIATION, _SHARED_DEVIATION = 0.6, 2.0  # of the logarithms
_WIDTHS = (100.0, 3.0, 1.0, 0.3, 0.1, 0.03)  # the first leaves a column as it is
_FEWEST_GROUPS, _JITTER = 20, 1e-4


class _Warp(NamedTuple):
    """Warped, a column is asinh((x − shift) / width), whose mean and deviation are given."""

    shifts: Tensor
    widths: Tensor
    means: Tensor
    deviations: Tensor

    @classmethod
    def of(cls, rows: Tensor) -> "_Warp":
        """The one that leaves each column least skewed. It reads no label."""
        side = _skewness(rows).sign()
        ends = rows.quantile(torch.tensor([0.01, 0.99]), dim=0).round(decimals=2)
        shifts, widths = ends[0].where(side >= 0, ends[1]), torch.tensor(_WIDTHS)
        left = torch.stack([_skewness(((rows - shifts) / each).asinh()).abs() for each in widths])
        # A skew that no warp removes, as of a rare category, is left alone.
        widths = widths[(left + 0.02 * torch.arange(len(widths)).unsqueeze(1)).argmin(0)]
        warped = ((rows - shifts) / widths).asinh()
        return cls(shifts, widths, warped.mean(0), warped.std(0, correction=0).clamp(min=1e-6))

    def __call__(self, rows: Tensor) -> Tensor:
        """Standardised."""
        return (((rows - self.shifts) / self.widths).asinh() - self.means) / self.deviations


@dataclass(frozen=True)
class GaussianProcess:
    """An RBF kernel plus a linear one. The unlabelled rows place its landmarks and its warps."""

    name: str = "gaussian process"

    def cost(self, data: RegressionData) -> float:
        rows, columns = len(data.labelled), data.x.values.shape[1]
        tuning = _STEPS * min(rows, _MOST_TUNED) ** 2 * (1e-7 + 1e-10 * columns)
        return data.targets.shape[1] * (0.2 + tuning + 1e-4 * min(rows, _MOST_ROWS))

    def fit(self, data: RegressionData, run: Run) -> Scaled:
        seen = spaced(data.x.values, _MOST_SEEN)
        warp = _Warp.of(seen)
        # Each of the table's columns starts with the same say, however many features it has.
        spreads = seen.var(0, correction=0)
        totals = torch.zeros(len(spreads)).index_add(0, data.owners, spreads)[data.owners]
        sizes = (spreads / totals.clamp(min=1e-6) / len(data.owners.unique())).sqrt()
        count = min(max(4 * len(data.labelled), _LANDMARKS[0]), _LANDMARKS[1])

        def fit_one(rows: Tensor, targets: Tensor, place: Tensor) -> nn.Module:
            some = spaced(torch.arange(len(rows)), _MOST_ROWS)
            rows, targets, weights = rows[some], targets[some], data.design.weights(rows[some])
            plain = data.x.values[rows]
            points, mean = warp(plain) * sizes, weights @ targets / weights.sum()
            lines = torch.cat([plain * sizes / spreads.sqrt().clamp(min=1e-6), points], 1)
            at = spaced(_apart(data, rows), _MOST_TUNED)
            kernel = _tuned(points[at], lines[at], targets[at] - mean, weights[at], data.owners)
            near = warp(seen) * sizes * kernel.relevances
            centres = landmarks(near, count)
            by_centre, by_line = _posterior_mean(
                kernel, points * kernel.relevances, lines, targets - mean, weights, centres
            )
            scales = sizes / warp.deviations
            of_plain, of_warped = by_line.chunk(2)
            linear = torch.cat(
                [of_plain * sizes / spreads.sqrt().clamp(min=1e-6), of_warped * scales]
            )
            return WarpedKernelModel(
                shifts=warp.shifts.clone(),
                widths=warp.widths.clone(),
                scales=scales * kernel.relevances,
                centres=centres + warp.means * scales * kernel.relevances,
                gamma=torch.tensor(0.5),
                coefficients=by_centre.outer(place),
                linear=linear.outer(place),
                intercepts=(mean - of_warped @ (warp.means * scales)) * place,
            )

        return by_target(data, fit_one)


class _Kernel(NamedTuple):
    """A factor for each feature in the RBF and in the linear kernel, and two variances."""

    relevances: Tensor
    slopes: Tensor
    signal: Tensor
    noise: Tensor


@torch.enable_grad()
def _tuned(
    points: Tensor, lines: Tensor, targets: Tensor, weights: Tensor, owners: Tensor
) -> _Kernel:
    """The likeliest kernel, under log-normal priors that draw the columns' factors together."""
    # The logarithms of the mean relevance and slope, and of the signal and the noise.
    usual = torch.tensor([0.0, -0.5, -1.0, -1.5])
    shared = usual.clone().requires_grad_()
    own = torch.zeros(3, int(owners.max()) + 1, requires_grad=True)

    def kernel_of() -> _Kernel:
        slopes = (shared[1] + own[1:, owners].flatten()).exp()
        return _Kernel((shared[0] + own[0, owners]).exp(), slopes, shared[2].exp(), shared[3].exp())

    optimiser = torch.optim.Adam([shared, own], _RATE, betas=(0.7, 0.9))
    for _ in range(_STEPS):
        kernel = kernel_of()
        near, sloped = points * kernel.relevances, lines * kernel.slopes
        distances = squared_distances(near, near).clamp(0, 60)
        covariance = kernel.signal * (-distances / 2).exp() + sloped @ sloped.T
        covariance = covariance + ((kernel.noise + _JITTER) / weights).diag()
        with (
            torch.no_grad()
        ):  # the gradient by the covariance is known, and cheaper than autograd's
            inverse = torch.cholesky_inverse(torch.linalg.cholesky(covariance.double())).float()
            gradient = (inverse - (inverse @ targets).outer(inverse @ targets)) / 2
        offsets = own / _OWN_DEVIATION, (shared - usual) / _SHARED_DEVIATION
        penalty = sum(each.square().sum() for each in offsets) / 2
        optimiser.zero_grad()
        ((gradient * covariance).sum() + penalty).backward()
        optimiser.step()
    with torch.no_grad():
        return kernel_of()


def _posterior_mean(
    kernel: _Kernel,
    points: Tensor,
    lines: Tensor,
    targets: Tensor,
    weights: Tensor,
    centres: Tensor,
) -> tuple[Tensor, Tensor]:
    """The coefficients of the centres and of the lines, under the FITC approximation (Snelson and
    Ghahramani, 2006): what the centres miss of a row counts as its noise.
    """
    half, points, centres = torch.tensor(0.5), points.double(), centres.double()
    among = gaussian_kernel(centres, centres, half)
    among.diagonal().add_(_JITTER)
    factor = torch.linalg.cholesky(among)
    basis = torch.linalg.solve_triangular(
        factor, gaussian_kernel(centres, points, half), upper=False
    )
    noise = (kernel.noise + _JITTER) / weights + kernel.signal * (1 - basis.square().sum(0)).clamp(
        min=0
    )
    root = math.sqrt(kernel.signal)
    design = torch.cat([root * basis, (lines * kernel.slopes).T.double()]) / noise.sqrt()
    wanted = (targets / noise.sqrt()).unsqueeze(1)
    if len(design) < len(wanted):
        found = torch.linalg.solve(design @ design.T + torch.eye(len(design)), design @ wanted)
    else:
        found = design @ torch.linalg.solve(design.T @ design + torch.eye(len(wanted)), wanted)
    by_centre = torch.linalg.solve_triangular(factor.T, root * found[: len(centres)], upper=True)
    return by_centre[:, 0].float(), found[len(centres) :, 0].float() * kernel.slopes


def _apart(data: RegressionData, rows: Tensor) -> Tensor:
    """Positions among these rows, one for each group: copies would pass for a lack of noise."""
    firsts = torch.arange(len(rows)) if data.groups is None else firsts_of(data.groups[rows])
    return firsts if len(firsts) >= _FEWEST_GROUPS else torch.arange(len(rows))


def _skewness(rows: Tensor) -> Tensor:
    centred = rows - rows.mean(0)
    return centred.pow(3).mean(0) / centred.square().mean(0).pow(1.5).clamp(min=1e-18)
