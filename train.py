"""The same as `deltabmi train`."""

import sys

from deltabmi.commands.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
