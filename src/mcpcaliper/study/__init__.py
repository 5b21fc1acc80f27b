"""Measuring many servers: census, draw, probing, statistics and drift."""
