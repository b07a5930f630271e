"""Expands `$(name)` from the variable groups and the environment."""

import copy
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from armdeploy.core.files import MEGABYTE
from armdeploy.core.problems import Location, Problem, Refused
from armdeploy.core.regex import lazy_pattern
from armdeploy.core.similarity import did_you_mean
from armdeploy.core.yamltext import Text
from armdeploy.secrets.classifier import has_secret_ending, inline_secrets, is_named_like_secret
from armdeploy.secrets.values import SECRET_GAP, Secret

MAX_DEPTH = 50
MAX_LENGTH = MEGABYTE

_IS_SECRET = "ARMDEPLOY_IS_SECRET_"

MACRO = lazy_pattern(r"\$\$\(|\$\(([^()\n]+)\)")
_PART_START = lazy_pattern(r"""(?:\A|[;?&])[\w .-]++=["'{]?\Z""")
_PART_END = lazy_pattern(r"""["'}]?(?:[;&]|\Z)""")
_IS_COMPOSED = lazy_pattern(r"=|://|\s")
NOW = "$(NOW)"
"""In a patch with `once`, the time of the release. It stays in the value until a plan is made."""


def marked_secret(environ: Mapping[str, str]) -> list[str]:
    """Lists the pipeline's secret variables. An agent tells a task about them, and the template tells its scripts."""
    by_template = (name.removeprefix(_IS_SECRET) for name in environ if name.startswith(_IS_SECRET))
    return [*json.loads(environ.get("VSTS_SECRET_VARIABLES", "[]")), *by_template]


def environment_name(name: str) -> str:
    """Spells a variable's name as a pipeline agent does in the environment."""
    return re.sub(r"[. ]", "_", name).upper()


def shell_name(name: str) -> str:
    """Spells a variable's name so that a shell can export it. An agent keeps hyphens, which no shell takes."""
    return re.sub(r"\W", "_", name).upper()


@dataclass(frozen=True)
class _Expansion:
    text: str
    outline: str
    """The text, with SECRET_GAP for each secret or missing variable."""
    secret_names: tuple[str, ...] = ()
    absent: tuple[tuple[str, Problem], ...] = ()


def _is_flag(text: Text) -> bool:
    return text.location.file.startswith("--")


def _unnamed_variable(text: Text) -> Problem:
    message = "A $(name) in this value is no variable that has a value. It is not shown, as it may be part of a secret."
    return Problem("missing-variable", message, "Set the variable, or write $$( for a literal $(.", text.location)


class Variables:
    def __init__(self, defined: Mapping[Text, Text], secrets: Iterable[str], environ: Mapping[str, str]) -> None:
        self._defined = {name.lower(): value for name, value in defined.items()}
        self._environ = environ
        self._marked = {shell_name(name) for name in marked_secret(environ)}
        self._secret = self._marked | {shell_name(name) for name in secrets}
        self._secret_texts = {
            text for name, text in defined.items() if self.is_secret(name) or is_named_like_secret(name)
        }
        self._leaves_now = False
        self._resolved: dict[tuple[str, bool], _Expansion] = {}
        self.used: set[str] = set()
        """The lower-case names of the variables that were read."""
        self.problems: list[Problem] = []
        self.absent_secrets: dict[str, list[Problem]] = {}
        """The problems of missing secret variables, by the Secret's label. Only a release needs them."""
        self.secret_values: list[str] = []

    def is_secret(self, name: str) -> bool:
        return shell_name(name) in self._secret or has_secret_ending(name)

    def leaving_now(self) -> "Variables":
        """Returns a view that leaves `$(NOW)` as it is, unless it is set. Problems go to the same lists."""
        view = copy.copy(self)
        view._leaves_now, view._resolved = True, {}
        return view

    def definitions(self) -> Mapping[str, Text]:
        """Returns the variables of the groups and of --set as they were typed, by lower-case name."""
        return self._defined

    def expand(self, text: Text, *, secure: bool = False) -> Text | Secret:
        """Expands variables. Returns a Secret if `secure`, or if any variable is secret or missing."""
        if "$(" not in text and not secure:
            return text
        result = self._expand(text, (), secure)
        if not (secure or result.secret_names or result.absent):
            return Text(result.text, text.location)
        label = next(iter([name for name, _ in result.absent] + list(result.secret_names)), str(text.location))
        for name, problem in result.absent:
            needed_now = not (secure or result.secret_names or self.is_secret(name))
            (self.problems if needed_now else self.absent_secrets.setdefault(label, [])).append(problem)
        # A variable that is the whole of a secure value is a secret, whatever its name.
        is_composed = SECRET_GAP in result.outline or ("$(" in text and not MACRO.fullmatch(text))
        outline = result.outline if is_composed else None
        return Secret(label, None if result.absent else result.text, outline, public_outline=not secure)

    def expand_public(self, text: Text) -> Text:
        """Expands a name or path. These are printed, so a secret or missing variable is refused."""
        if "$(" not in text:
            return text
        result = self._expand(text, (), secure=False)
        if result.absent:
            raise Refused(*(problem for _, problem in result.absent))
        if result.secret_names:
            message = f"$({result.secret_names[0]}) is a secret, and this value is printed in every report."
            hint = "Use a variable that is not secret and whose name does not end in password, secret, key or token."
            raise Refused(Problem("bad-group", message, hint, text.location))
        return Text(result.text, text.location)

    def plain_values(self) -> dict[str, Text | Secret]:
        """Returns every variable that the groups define, by lower-case name. A missing one is not reported."""
        values: dict[str, Text | Secret] = {}
        for name, text in self._defined.items():
            result = self._resolve(name, text.location, (), secure=False)
            values[name] = Secret(name) if result.secret_names or result.absent else Text(result.text, text.location)
        return values

    def _expand(self, text: Text, trail: tuple[str, ...], secure: bool) -> _Expansion:
        pieces, position, length = [], 0, 0
        for macro in MACRO.finditer(text):
            literal = text[position : macro.start()] + ("" if macro[1] else "$(")
            pieces.append(_Expansion(literal, literal))
            if macro[1]:
                self.used.add(macro[1].strip().lower())
                piece = self._resolve(macro[1].strip(), text.location, trail, secure)
                is_unknown = piece.absent and macro[1].strip().lower() not in self._defined
                if is_unknown and self._may_be_typed_secret(text, macro, secure and (not trail or _is_flag(text))):
                    piece = replace(piece, absent=((f"the value in {text.location}", _unnamed_variable(text)),))
                pieces.append(piece)
            position, length = macro.end(), length + len(pieces[-1].text) + len(pieces[-1].outline) // 2
            if length > 2 * MAX_LENGTH:
                message = "With its variables expanded, this value is over 1 MB."
                raise Refused(Problem("too-large", message, "Check the variables that it uses.", text.location))
        pieces.append(_Expansion(text[position:], text[position:]))
        return _Expansion(
            "".join(piece.text for piece in pieces),
            "".join(piece.outline for piece in pieces),
            tuple(dict.fromkeys(name for piece in pieces for name in piece.secret_names)),
            tuple(dict.fromkeys(entry for piece in pieces for entry in piece.absent)),
        )

    def _may_be_typed_secret(self, text: Text, macro: re.Match[str], secure: bool) -> bool:
        """Whether `$(name)` may be no variable, but some characters of a password such as `a$(x9)b`."""
        before = text[max(macro.start() - 80, 0) : macro.start()]
        if not MACRO.sub("", text) or (_PART_START.search(before) and _PART_END.match(text, macro.end())):
            return False
        if (secure or text in self._secret_texts) and (_is_flag(text) or not _IS_COMPOSED.search(text)):
            return True
        around = before + text[macro.start() : macro.end() + 80]
        return any(macro[0] in secret and secret != macro[0] for secret in inline_secrets(around))

    def _resolve(self, name: str, where: Location, trail: tuple[str, ...], secure: bool) -> _Expansion:
        lower = name.lower()
        # `name: $(name)` takes the value from the environment.
        if lower not in self._defined or trail[-1:] == (lower,):
            result = self._from_environment(name, where, secure)
        elif lower in trail or len(trail) >= MAX_DEPTH:
            message = f"Variables refer to each other in a circle, or over {MAX_DEPTH} deep: {' > '.join(trail[-5:])}."
            raise Refused(Problem("bad-group", message, "Give one of them a plain value.", where))
        else:
            if (lower, secure) not in self._resolved:
                self._resolved[lower, secure] = self._expand(self._defined[lower], (*trail, lower), secure)
            result = self._resolved[lower, secure]
        if not self.is_secret(name):
            return result
        if not result.absent:
            self.secret_values.append(result.text)
        return _Expansion(result.text, SECRET_GAP, (name,), result.absent)

    def _from_environment(self, name: str, where: Location, secure: bool) -> _Expansion:
        spelt, by_agent = shell_name(name), environment_name(name)
        spellings = [
            by_agent,
            name,
            *([f"SECRET_{by_agent}", f"SECRET_{spelt}"] if spelt in self._marked else []),
            spelt,
        ]
        value = next((self._environ[spelling] for spelling in spellings if spelling in self._environ), None)
        secret = secure or self.is_secret(name)
        macro = MACRO.fullmatch(value or "")
        if value is None and f"$({spelt})" == NOW:
            if self._leaves_now:
                return _Expansion(NOW, NOW)
            message = f"{NOW} is the time of the release only in the value of a patch with `once: true`."
            hint = "Anywhere else it would change with every release. Add `once: true`, or set a variable of that name."
        elif value is None:
            message = f"The variable '{name}' is not set."
            hint = (
                f"{did_you_mean(name, self._defined.keys() - {name.lower()})}Set {spelt} in the environment"
                f"{' (in a pipeline, map a secret with `env`)' if secret else ' or under `variables`'}; "
                "write $$( for a literal $(."
            )
        elif macro and macro[1] and (secret or shell_name(macro[1]) == spelt):
            message = f"The variable '{name}' arrived as the unexpanded text {value}."
            hint = "The pipeline has no variable of that name here. Link the Library group that holds it."
        elif not value:
            message = f"The {'secret ' if secret else ''}variable '{name}' is empty."
            hint = f"Give {spelt} its value." + (
                "" if secret else ' If empty text is meant, write "" under `variables`.'
            )
        else:
            return _Expansion(value, value)
        return _Expansion("", SECRET_GAP, (), ((name, Problem("missing-variable", message, hint, where)),))
