"""The same as `deltabmi explain`."""

import sys

from deltabmi.commands.cli import main

if __name__ == "__main__":
    sys.exit(main(["explain", *sys.argv[1:]]))
