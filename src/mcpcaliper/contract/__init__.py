"""Contracts compared: what changed, and whom it breaks. Pure."""
