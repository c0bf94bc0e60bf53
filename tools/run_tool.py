"""Runs one of the host tools: python -I -X utf8 run_tool.py PACKAGE [ARGUMENT...].

With those options, the user's folder, environment and locale change neither which modules are
imported nor how text becomes bytes.
"""

import os
import runpy
import sys

if __name__ == "__main__":
    if sys.hexversion < 0x030B0000:
        print("error: Driftfish needs Python 3.11; name one in DRIFTFISH_PYTHON", file=sys.stderr)
        sys.exit(125)
    tools = os.path.dirname(os.path.abspath(__file__))
    root = os.path.dirname(tools)
    # An installed copy carries its Python libraries in the last of these.
    sys.path[:0] = [tools, root, os.path.join(root, "build/deps/python")]
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
