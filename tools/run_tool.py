"""Runs one of the host tools: python -I -X utf8 run_tool.py PACKAGE [ARGUMENT...].

With those options, the user's folder, environment and locale change neither which modules are
imported nor how text becomes bytes.
"""

import os
import runpy
import sys

if __name__ == "__main__":
    tools = os.path.dirname(os.path.abspath(__file__))
    sys.path[:0] = [tools, os.path.dirname(tools)]
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
