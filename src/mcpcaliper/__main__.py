"""`python -m mcpcaliper`."""

from mcpcaliper.cli.entry import run

run()
