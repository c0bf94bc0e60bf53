#!/bin/sh
# The driftfish command. It lies at build/bin/ of a checkout or of an installed copy.
self=$(readlink -f -- "$0")
root=${self%/build/bin/*}
exec "$root/build/deps/venv/bin/python" -I -X utf8 "$root/tools/run_tool.py" driftfish "$@"
