"""Trying the members of a draw: once each, politely, and without blaming them for our own trouble."""
