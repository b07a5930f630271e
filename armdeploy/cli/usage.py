"""Usage errors that repeat no word which may be part of a secret.

A shell splits `--set password=ab cd` in two, and the usual error would print the second half.
"""

from typing import Any

from typer import TyperException
from typer.core import TyperCommand

from armdeploy.cli.options import complete_environment

_VALUE_FLAGS = ("--set", "--override-parameters")
_WHY = "It is not shown, as it may be part of a secret. Put quotes around a value that holds spaces."


class DiscreetCommand(TyperCommand):
    allow_extra_args = True

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        flags = [word.partition("=")[0] for word in args]
        first = next((n for n, flag in enumerate(flags) if flag in _VALUE_FLAGS), len(args))
        before, after = args[:first], args[first + 1 :]
        try:
            extra = super().parse_args(ctx, args)
        except TyperException as error:
            # Only the error for an unknown option has possibilities.
            if after and hasattr(error, "possibilities") and vars(error)["option_name"] not in flags[:first]:
                likely = f" Did you mean {' or '.join(sorted(error.possibilities))}?" if error.possibilities else ""
                ctx.fail(f"A word after {flags[first]} is not an option.{likely} {_WHY}")
            raise
        if not ctx.resilient_parsing:
            if extra:
                ctx.fail(f"There is an argument too many. {_WHY}")
            self._refuse_stray_environments(ctx, before, after)
        return extra

    def _refuse_stray_environments(self, ctx: Any, before: list[str], after: list[str]) -> None:
        """Fails if a word that was taken for an environment may belong to a value."""
        names = [name for name in ctx.params.get("environments") or [ctx.params.get("environment")] if name]
        suspects = [name for name in names if "=" in name or (name in after and name not in before)]
        if self.name == "init":
            # Its environments do not exist yet, but nobody names some before the flag and some after it.
            if 0 < len(suspects) < len(names):
                ctx.fail(f"An argument stands apart from the other environments. {_WHY}")
        elif suspects:
            known = complete_environment(ctx, "")
            if not set(map(str.lower, suspects)) <= set(map(str.lower, known)):
                ctx.fail(f"An argument is none of the environments ({', '.join(known) or 'there are none'}). {_WHY}")
