"""The arguments `workers=` and `cluster=`, which apply to a whole command."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pipeline.errors import SettingError
from pipeline.settings.parsing import parse_settings
from pipeline.settings.workers import WorkerSettings
from pipeline.sharding.scheduler import use_workers

_LAUNCHER_PREFIX = "hydra/launcher="


@contextmanager
def apply_worker_arguments(words: Sequence[str]) -> Iterator[list[str]]:
    """Select the workers that `words` name for the context, and yield the other words."""
    prefixes = tuple(f"{name}=" for name in WorkerSettings.__struct_fields__)
    others = [word for word in words if not word.startswith(prefixes)]
    values = dict(word.split("=", 1) for word in words if word.startswith(prefixes))
    launcher = next((one for one in others if one.lstrip("+").startswith(_LAUNCHER_PREFIX)), "")
    # Ray's launcher sends its jobs through the connection that `cluster` opens.
    is_ray_sweep = launcher.lstrip("+") == f"{_LAUNCHER_PREFIX}ray" and "cluster" in values
    if values and launcher and not is_ray_sweep:
        raise SettingError(
            f"{next(iter(values))}= does not reach the jobs that {launcher} starts in other "
            "processes. Remove one of them."
        )
    with use_workers(parse_settings(values, WorkerSettings)):
        yield others
