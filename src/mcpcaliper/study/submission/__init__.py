"""Sending a run's tool lists to model providers in batches, and recording their answers."""
