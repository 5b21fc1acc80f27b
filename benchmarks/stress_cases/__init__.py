"""The cases of stress.py. Each takes a `Bench` and a scale, which is 1 for the usual size."""
