"""The protocol client. It reads tolerantly, keeps what was sent and logs every deviation."""
