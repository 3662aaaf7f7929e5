"""Embeddings that fine-tuning adds to the decoder's input: holiday names, series and season."""

import torch
from torch import Tensor, nn

from pipeline.features.statistics import FeatureStatistics
from pipeline.neural.pretrained.day_identifiers import CALENDAR_FEATURE_COUNT, HOLIDAY_OFFSETS
from pipeline.neural.pretrained.interface import DayIdentifiers


class Adapter(nn.Module):
    """Starts at zero, where the network is the pretrained one."""

    def __init__(self, holiday_count: int, series_count: int, width: int) -> None:
        super().__init__()
        code_count = 1 + len(HOLIDAY_OFFSETS) * holiday_count
        self.holiday_embedding = nn.Embedding(code_count, width, padding_idx=0)
        self.series_embedding = nn.Embedding(1 + series_count, width, padding_idx=0)
        self.calendar_layer = nn.Linear(CALENDAR_FEATURE_COUNT, width, bias=False)
        for weight in self.parameters():
            nn.init.zeros_(weight)

    @classmethod
    def from_statistics(cls, statistics: FeatureStatistics, width: int) -> Adapter:
        return cls(len(statistics.holidays), len(statistics.load), width)

    def forward(self, identifiers: DayIdentifiers) -> Tensor:
        """Return `[batch, target, 1, width]`."""
        embedding = self.holiday_embedding(identifiers.holidays).sum(2)
        embedding = embedding + self.series_embedding(identifiers.series)
        embedding = embedding + self.calendar_layer(identifiers.calendar)
        return torch.unsqueeze(embedding, 2)
