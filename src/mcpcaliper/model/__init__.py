"""The records and vocabulary that every other package shares."""
