"""Runs one of the host tools: python -I run_tool.py PACKAGE [ARGUMENT...].

Under -I, neither the user's folder nor their environment decides which modules are imported.
"""

import os
import runpy
import sys

if __name__ == "__main__":
    tools = os.path.dirname(os.path.abspath(__file__))
    sys.path[:0] = [tools, os.path.dirname(tools)]
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
