"""Coverage-guided fuzzing of the parsers. See README.md."""
