"""A weighted ridge regression on learned features, solved in closed form inside each window."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

COLUMNS_PER_COVARIATE = 4
_RELATIVE_JITTER = 2e-5  # of the Gram matrix's diagonal; bounds its condition number


class WindowRegression(nn.Module):
    """Fits the series' own response to weather and calendar, under a learned Gaussian prior.

    Gradients flow through the solve, so pretraining learns what to regress on.
    """

    def __init__(self, feature_count: int) -> None:
        super().__init__()
        self.prior_mean = nn.Parameter(torch.zeros(feature_count))
        self.precision_factor = nn.Parameter(torch.eye(feature_count))
        self.log_penalty = nn.Parameter(torch.zeros(feature_count))
        self.covariate_log_penalty = nn.Parameter(torch.ones(COLUMNS_PER_COVARIATE))

    def forward(
        self, design: Tensor, load: Tensor, weights: Tensor, autocorrelation: Tensor | None = None
    ) -> Tensor:
        """Return the fitted load, `[batch, 1, row]`.

        `design` is `[batch, column, row]`, with the covariates' columns last. `load` and `weights`
        are `[batch, 1, row]`, and a row to forecast has weight 0. With `autocorrelation`,
        `[batch, 1, 1]`, the errors are AR(1) along the rows (generalized least squares).
        The rows are the last axis because the kernels vectorize along it.
        """
        if autocorrelation is not None:
            weights = weights[..., 1:] * (weights[..., :-1] > 0)
        covariate_columns = design.shape[1] - self.prior_mean.shape[0]
        precision = self._compute_prior_precision(covariate_columns)
        prior_term = (precision * pad(self.prior_mean, (0, covariate_columns))).sum(-1)
        with torch.no_grad():
            root_weights = weights.sqrt()
            weighted_design = _whiten_values(design, autocorrelation) * root_weights
            weighted_load = _whiten_values(load, autocorrelation) * root_weights
            gram = weighted_design @ weighted_design.mT
            identity = torch.eye(gram.shape[1], device=gram.device)
            jitter = _RELATIVE_JITTER * gram.diagonal(dim1=1, dim2=2)[:, None]
            system = gram + precision + jitter * identity
            right_side = weighted_load @ weighted_design.mT + prior_term
            coefficients = _solve_system(system, right_side)  # [batch, 1, column]
        fitted = coefficients @ design
        if not torch.is_grad_enabled():
            return fitted
        # A Newton step from the solution is zero, but has the solution's derivative. It needs only
        # matrix-vector products, and is much faster than differentiating the Gram matrix.
        residual = weights * _whiten_values(load - fitted, autocorrelation)
        if autocorrelation is not None:
            residual = pad(residual, (1, 0)) - autocorrelation * pad(residual, (0, 1))
        prior_gradient = prior_term - coefficients @ precision - jitter * coefficients
        step = _solve_system(system, residual @ design.mT + prior_gradient)
        return fitted + (step - step.detach()) @ design.detach()

    def _compute_prior_precision(self, covariate_columns: int) -> Tensor:
        factor = pad(
            self.precision_factor * (1.5 * self.log_penalty).exp()[:, None],
            (0, 0, 0, covariate_columns),
        )
        penalties = (3 * self.covariate_log_penalty).exp()
        penalties = penalties.repeat(covariate_columns // COLUMNS_PER_COVARIATE)
        diagonal = pad(penalties, (self.prior_mean.shape[0], 0)) + 1e-2
        return 0.02 * (factor @ factor.T + diagonal.diag_embed())


def _whiten_values(values: Tensor, autocorrelation: Tensor | None) -> Tensor:
    """Subtract `autocorrelation` times the previous row from each row after the first."""
    if autocorrelation is None:
        return values
    return torch.addcmul(values[..., 1:], values[..., :-1], -autocorrelation)


def _solve_system(system: Tensor, row_vector: Tensor) -> Tensor:
    solution: Tensor = torch.linalg.solve_ex(system, row_vector[:, 0, :, None])[0]
    return solution[:, None, :, 0]  # a transpose would be fused into a slow matrix product
