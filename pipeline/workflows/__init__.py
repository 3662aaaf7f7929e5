"""The jobs that users run. The command line and the Python API both call these."""
