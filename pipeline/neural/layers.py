"""The layers that every architecture shares."""

import torch
from torch import Tensor, nn

from pipeline.settings.training import ModelSettings

_LAYERS = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}


class Recurrence(nn.Module):
    """A stack of recurrent layers in one or two directions."""

    def __init__(self, features: int, settings: ModelSettings) -> None:
        super().__init__()
        self.merge = settings.merge if settings.bidirectional else None
        self.width = settings.width * (2 if self.merge == "concat" else 1)
        self.layers = _LAYERS[settings.cell](
            features,
            settings.width,
            settings.depth,
            batch_first=True,
            bidirectional=settings.bidirectional,
            dropout=settings.dropout if settings.depth > 1 else 0.0,
        )

    def forward(self, sequence: Tensor) -> tuple[Tensor, Tensor]:
        """Return the states `[batch, position, width]` and the summary `[batch, width]`."""
        states, _ = self.layers(sequence)
        if self.merge is None:
            return states, states[:, -1]
        forward, backward = states.chunk(2, dim=-1)
        # The backward direction has read the whole sequence when it reaches the first position.
        summary = self._merge_directions(forward[:, -1], backward[:, 0])
        if self.merge != "concat":
            states = self._merge_directions(forward, backward)
        return states, summary

    def _merge_directions(self, forward: Tensor, backward: Tensor) -> Tensor:
        if self.merge == "concat":
            return torch.cat([forward, backward], dim=-1)
        return forward + backward if self.merge == "sum" else (forward + backward) / 2


class Attention(nn.Module):
    """Lets each hour of the horizon weigh the encoder's states."""

    def __init__(self, width: int, state_width: int) -> None:
        super().__init__()
        self.keys_and_values = nn.Linear(state_width, 2 * width)
        self.query = nn.Linear(width, width)

    def forward(self, hours: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        """Return the values `[batch, hour, width]` and weights `[batch, hour, position]`."""
        keys, values = self.keys_and_values(states).chunk(2, dim=-1)
        weights = (self.query(hours) @ keys.transpose(1, 2) / keys.shape[-1] ** 0.5).softmax(dim=-1)
        return weights @ values, weights


class SequenceDropout(nn.Dropout):
    """Drops the same features at every position, which needs far fewer random numbers."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p):
            return input
        return input * super().forward(torch.ones_like(input[:, :1]))


def ordered_quantiles(raw: Tensor) -> Tensor:
    """Map `[..., 3]` unconstrained values to a lower quantile, a median and an upper quantile."""
    median = raw[..., :1]
    gaps = 0.2 * nn.functional.softplus(raw[..., 1:])
    return torch.cat([median - gaps[..., :1], median, median + gaps[..., 1:]], dim=-1)
