"""The command's entry point. It imports nothing that a bare installation lacks."""

import io
import sys

from clpace_tools.errors import BadInput, CommandError
from clpace_tools.streams import guarded_streams


def main() -> int:
    # A board's console may know only ASCII, and the output has names from models and "µs".
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    with guarded_streams():
        try:
            return _dispatch()
        except CommandError as error:
            print(f"clpace: {error}", file=sys.stderr)
            return error.exit_status


def _dispatch() -> int:
    try:
        from clpace_tools import app

        return app.dispatch()
    except ModuleNotFoundError as error:
        advice = 'install clpace with its extras: pip install ".[all]" in its checkout'
        raise BadInput(f"this command needs the module {error.name}; {advice}") from error


if __name__ == "__main__":
    sys.exit(main())
