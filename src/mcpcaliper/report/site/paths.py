"""Where a server's page is."""

import hashlib
import re


def server_path(member_id: str) -> str:
    """From the top of the site. Safe as a file name and in a URL, whatever the id.

    The hash keeps ids apart that differ only in case or in the characters left out, and spreads the pages over folders.
    """
    digest = hashlib.sha256(member_id.encode(errors="backslashreplace")).hexdigest()
    words = re.sub(r"[^a-z0-9]+", "-", member_id[-200:].lower())[-60:].strip("-") or "server"
    return f"servers/{digest[:2]}/{words}-{digest[2:18]}.html"
