"""Arguments and exit codes, a module per command."""
