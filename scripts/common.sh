# Sourced by the scripts in this folder.

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)

# Run installer.py with the first Python that is new enough.
installer() {
    for python in "$root/.venv/bin/python" "${PYTHON:-python3}" python3.14 python3.13 python3.12 python3.11 python; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            "$python" "$root/scripts/installer.py" "$@"
            return
        fi
    done
    echo "Python 3.11 or later was not found. Install it, or set PYTHON to its path." >&2
    return 1
}
