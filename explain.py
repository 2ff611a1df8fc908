"""The same as `deltabmi explain`."""

import sys

from deltabmi.commands.cli import console

if __name__ == "__main__":
    sys.exit(console(["explain", *sys.argv[1:]]))
