"""What users name as a server: command lines, addresses and their own files."""
