"""The figures of a run: `collect` reads observations from a study, and `summarise` counts them without any I/O."""
