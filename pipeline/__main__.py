"""`python -m pipeline` is the `loadahead` command."""

from pipeline.cli.main import run

if __name__ == "__main__":
    run()
