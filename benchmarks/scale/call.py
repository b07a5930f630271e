"""A program that makes one call of the Python API: `call.py "plan('prod')"`."""

import sys
import traceback

import armdeploy

REFUSED = 3


def call(method: str) -> int:
    """Returns the exit code that the command would give."""
    try:
        result = eval(f"project.{method}", {"project": armdeploy.Project()})
    except Exception as error:
        traceback.print_exc()
        return REFUSED if isinstance(error, armdeploy.Refused) else 1
    print(*(problems := getattr(result, "problems", ())))
    return REFUSED if problems else 0


if __name__ == "__main__":
    sys.exit(call(sys.argv[1]))
