"""Labels that distinguish runs by their model name and settings."""

from collections.abc import Sequence

import msgspec

from pipeline.errors import SettingError
from pipeline.evaluation.saved_runs import SavedRun
from pipeline.settings.parsing import flatten_settings
from pipeline.settings.presets import load_preset
from pipeline.settings.training import TrainSettings

_NAME = "model.name"


def get_run_settings(run: SavedRun) -> dict[str, str]:
    """Return the run's settings by dotted name, without the seed."""
    settings = flatten_settings(run.metadata.settings) | {_NAME: run.summary.name}
    return {name: value for name, value in settings.items() if name != "seed"}


def build_labels(runs: Sequence[SavedRun]) -> list[str]:
    """Return each run's model name, with the differing settings that the name does not imply."""
    all_settings = [get_run_settings(run) for run in runs]
    varying_keys = _find_varying_keys(all_settings)
    labels = []
    for settings in all_settings:
        name = settings[_NAME]
        defaults = _load_model_defaults(name)
        keys = _find_varying_keys([other for other in all_settings if other[_NAME] == name])
        keys |= {key for key in varying_keys if settings.get(key) != defaults.get(key)}
        overrides = [
            f"{key.removeprefix('model.')}={settings[key]}"
            for key in sorted(keys & settings.keys())
        ]
        labels.append(" ".join([name, *overrides]))
    return labels


def _find_varying_keys(all_settings: Sequence[dict[str, str]]) -> set[str]:
    keys = {key for settings in all_settings for key in settings} - {_NAME}
    return {key for key in keys if len({settings.get(key) for settings in all_settings}) > 1}


def _load_model_defaults(name: str) -> dict[str, str]:
    defaults = flatten_settings(msgspec.to_builtins(TrainSettings()))
    try:
        return defaults | flatten_settings(load_preset("model", name), "model.")
    except SettingError:  # a user-defined model has no bundled preset
        return defaults
