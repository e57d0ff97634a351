"""The `fastboost` command."""

import argparse
import os
import sys
from collections.abc import Sequence

from fastboost import __version__
from fastboost.cli import detect, train


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 0, or 1 if some image failed, or 2 if nothing could be done."""
    parser = argparse.ArgumentParser(prog="fastboost", description="Boosted cascade detectors.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    detect.add_command(commands)
    train.add_command(commands)
    options = parser.parse_args(arguments)
    try:
        return options.run(options)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would fail again when it flushes the pipe at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (OSError, ValueError, ImportError) as error:
        print(f"fastboost: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130  # Shells report Ctrl-C as 128 plus the number of SIGINT.
