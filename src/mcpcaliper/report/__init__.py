"""Results as text for people and programs. All escaping of server text happens here."""
