"""The text of `--help`."""

from pipeline.settings.presets import list_presets

PURPOSES = {
    "train": "train, backtest and report; with -m, sweep and end in a leaderboard",
    "forecast": "issue the forecast that is due, from a trained run or with no training",
    "update": "continue training a run's model on new load",
    "rollback": "undo the last update of a run",
    "status": "compare a run's live forecasts with its backtest",
    "inspect": "show how a file is read, and write it out clean",
    "compare": "rank runs on a leaderboard",
    "tune": "search a model's settings on a validation period",
}

_DATA = """\
  data.path=FILE         a file, a glob or [a.csv,b.csv]
  data=NAME              a publisher's preset: {data}
  data.timezone=ZONE     the local time zone, such as Asia/Seoul
  data.country=CODE      its holidays, such as KR or AU-VIC, or none
  data.time, data.target, data.series    columns, where the file is ambiguous
  data.stamps=start|end, data.clock=ZONE what a stamp marks, and its zone if not the local one
  data.weather.path=FILE weather in a separate file
  data.weather=open_meteo, data.location=CITY    fetch the weather"""

_TRAINING = f"""\
{_DATA}
  data.known, data.past  more covariates: known ahead, or only up to the cut-off
  data.reference=COLUMN  someone else's forecast, to score beside ours
  data.total=NAME, data.groups=[ATTRIBUTE]    sums of series, forecast coherently
  task=NAME              {{task}}; adjust with task.issue_time=10:00, task.delay=2h
  model=NAME             {{model}}
  model.head, model.members, model.width, model.depth, ...
  effort=quick|standard|best
  backtest.start, backtest.end=DATE, backtest.refit=7d
  threshold=LOAD         the daily peak whose exceedance probabilities the report checks
  config=FILE.yaml       settings from a file
  out=DIRECTORY, seed=N, logger=csv|tensorboard|mlflow|none, trainer.*"""

_DETAILS = {
    "train": f"""\
settings (without data.path, the bundled sample is used):
{_TRAINING}
  experiment=NAME        a ready sweep: {{experiment}}
  workers=N, cluster=HOST:PORT    where many series are backtested: local processes, or Ray
  hydra/launcher=joblib|ray|submitit_slurm    where a sweep's jobs run

examples:
  loadahead train data.path=load.csv data.timezone=Asia/Seoul data.country=KR out=runs/korea
  loadahead train -m model=rnn,lstm,gru,bilstm seed=0,1,2 out=runs/sweep""",
    "forecast": """\
settings:
  run=DIRECTORY          what train wrote; without it, the pretrained model is used, which needs
                         data.timezone and data.country, and takes task=NAME
  data.path=FILE         recent load, and the weather ahead; other data.* default to training's
  issued=TIME            such as 2024-01-31T10:00; default: the forecast that is due now
  out=DIRECTORY          default: <run>/latest; runs/forecast without a run; runs/trial for a trial
  quantiles=[0.01,0.99]  more quantile columns
  samples=N              sample paths, in samples.parquet
  threshold=LOAD         the probability that each day's peak exceeds it, in daily.csv
  scenario.temperature=+3    a trial with an offset to a covariate; the run is not changed
  dry_run=true           a trial; the run is not changed
  adjustments=FILE.csv   your own changes, recorded and scored beside the model's forecast
  output.format=csv|parquet|json, output.layout=long|wide, output.clock=local|utc,
  output.stamps=start|end, output.metadata=true    the layout of the forecast file
  workers=N              local processes for many series; default: by input size and CPU count
  cluster=HOST:PORT      a Ray cluster in their place
  plugin=FILE.py:CLASS   for a network of your own

exit status: 0 done, 2 bad setting, 3 bad data, 4 stale load, 5 bad model, 6 cannot write,
7 only some series were forecast, 8 a forecast was written from degraded input

example:
  loadahead forecast run=runs/korea data.path=latest.csv out=tomorrow""",
    "update": """\
settings:
  run=DIRECTORY          what train wrote
  data.path=FILE         the history with the new load; other data.* default to training's
  plugin=FILE.py:CLASS   for a network of your own""",
    "rollback": """\
settings:
  run=DIRECTORY          what train wrote""",
    "status": """\
settings:
  run=DIRECTORY          what train wrote
  data.path=FILE         also score against this load; default: the load that forecasts have seen
  out=DIRECTORY          for status.html and status.json; default: the run directory""",
    "inspect": f"""\
settings:
{_DATA}
  out=DIRECTORY          default: runs/inspect""",
    "compare": """\
settings:
  out=DIRECTORY          default: runs/compare
  baselines=true         rank the baselines among the runs

example:
  loadahead compare runs/a runs/b out=runs/compare""",
    "tune": f"""\
settings:
{_TRAINING}
  trials=N               default 20; the same command resumes, and a higher N goes on""",
}


def format_overview() -> str:
    """Return the list of commands."""
    commands = "\n".join(f"  {name:<10}{purpose}" for name, purpose in PURPOSES.items())
    return (
        f"usage: loadahead COMMAND [name=value ...]\n\nForecasts power demand.\n\n{commands}\n\n"
        "loadahead COMMAND --help lists a command's settings."
    )


def format_details(command: str) -> str:
    """Return a command's settings, with the names of the bundled presets."""
    groups = ("data", "task", "model", "experiment")
    return _DETAILS[command].format(**{group: ", ".join(list_presets(group)) for group in groups})
