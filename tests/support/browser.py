"""A program for BROWSER: a person who agrees at once, or after BROWSER_DELAY seconds."""

import os
import sys
import time
import urllib.request

if __name__ == "__main__":
    print("Browsers write to stdout.")
    time.sleep(float(os.environ.get("BROWSER_DELAY", 0)))
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sys.argv[1], timeout=30).close()
