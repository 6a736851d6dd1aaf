"""Runs each job as a Kubernetes Job. `runner.py` has the runner."""
