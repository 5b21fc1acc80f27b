"""From a target to an attempt, with the cause of every failure."""
