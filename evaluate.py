"""The same as `deltabmi evaluate`."""

import sys

from deltabmi.commands.cli import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
