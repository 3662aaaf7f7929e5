"""Runs per-series work in shards, on local processes or on a Ray cluster."""
