"""The same as `deltabmi train`."""

import sys

from deltabmi.commands.cli import console

if __name__ == "__main__":
    sys.exit(console(["train", *sys.argv[1:]]))
