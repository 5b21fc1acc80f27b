"""Installing and running other people's code without the user's files, environment or network."""
