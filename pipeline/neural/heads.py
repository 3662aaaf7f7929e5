"""The three output shapes. Each maps a summary and the horizon's hours to numbers per hour."""

import torch
from torch import Tensor, nn

from pipeline.neural.layers import Recurrence, SequenceDropout
from pipeline.settings.training import ModelSettings

_CELLS = {"rnn": nn.RNNCell, "gru": nn.GRUCell, "lstm": nn.LSTMCell}


class ManyToMany(nn.Module):
    """A recurrent pass along the horizon, with the summary at every hour."""

    def __init__(self, hours: int, outputs: int, settings: ModelSettings) -> None:
        super().__init__()
        self.recurrence = Recurrence(settings.width, settings)
        self.dropout = SequenceDropout(settings.dropout)
        self.hidden = nn.Linear(self.recurrence.width, settings.width)
        self.output = nn.Linear(settings.width, outputs)

    def forward(self, summary: Tensor, hours: Tensor) -> Tensor:
        """`[batch, width]` and `[batch, hour, width]` give `[batch, hour, output]`."""
        hours = hours + summary[:, None]
        states, _ = self.recurrence(nn.functional.silu(hours))
        hidden = nn.functional.silu(self.hidden(self.dropout(states)) + hours)
        return self.output.forward(hidden)


class ManyToOne(nn.Module):
    """Maps the summary and a projection of the horizon's features to all hours at once."""

    def __init__(self, hours: int, outputs: int, settings: ModelSettings) -> None:
        super().__init__()
        digest = 8
        width = settings.width
        self.digest = nn.Linear(width, digest)
        self.hidden = nn.Linear(width + hours * digest, 2 * width)
        self.dropout = nn.Dropout(settings.dropout)
        self.output = nn.Linear(2 * width, hours * outputs)

    def forward(self, summary: Tensor, hours: Tensor) -> Tensor:
        projected = self.digest(nn.functional.silu(hours)).flatten(1)
        hidden = nn.functional.silu(self.hidden(torch.cat([summary, projected], dim=-1)))
        return self.output.forward(self.dropout(hidden)).view(*hours.shape[:2], -1)


class OneToMany(nn.Module):
    """A decoder starts from the summary, and reads its own last output at each hour."""

    def __init__(self, hours: int, outputs: int, settings: ModelSettings) -> None:
        super().__init__()
        self.cell = _CELLS[settings.cell](settings.width + outputs, settings.width)
        self.output = nn.Linear(settings.width, outputs)

    def forward(self, summary: Tensor, hours: Tensor) -> Tensor:
        has_cell_state = isinstance(self.cell, nn.LSTMCell)
        state = (summary.tanh(), summary) if has_cell_state else summary.tanh()
        outputs = [summary.new_zeros(summary.shape[0], self.output.out_features)]
        for hour in nn.functional.silu(hours).unbind(dim=1):
            state = self.cell(torch.cat([hour, outputs[-1]], dim=-1), state)
            outputs.append(self.output(state[0] if has_cell_state else state))
        return torch.stack(outputs[1:], dim=1)


HEADS = {"many_to_many": ManyToMany, "many_to_one": ManyToOne, "one_to_many": OneToMany}
