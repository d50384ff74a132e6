"""The `tirc` command, which is a program that lies beside the package's library."""

import os
import sys


def main() -> None:
    os.execv(os.path.join(os.path.dirname(__file__), "bin", "tirc"), ["tirc", *sys.argv[1:]])


if __name__ == "__main__":
    main()
