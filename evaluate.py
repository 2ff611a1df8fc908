"""The same as `deltabmi evaluate`."""

import sys

from deltabmi.commands.cli import console

if __name__ == "__main__":
    sys.exit(console(["evaluate", *sys.argv[1:]]))
