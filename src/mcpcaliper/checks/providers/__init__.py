"""Predicts which model providers and clients refuse a tool list. No API is called."""
