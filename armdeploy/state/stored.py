"""The base of every stored format: it has a name, a version and a checksum, which are checked on reading."""

import json
from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from armdeploy.adf.resources import Target
from armdeploy.core.files import display_path, read_text
from armdeploy.core.jsonvalues import Json, digest
from armdeploy.core.problems import Problem, Refused

UPGRADE = "Upgrade armdeploy."


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    def changed(self, **fields: object) -> Self:
        """Returns the model with these fields replaced. Unlike `model_copy`, a copy has no cached properties."""
        # Most resources come through a release unchanged.
        held = vars(self)
        for name, value in fields.items():
            if value is not held[name] and not (type(value) in (str, tuple) and value == held[name]):
                break
        else:
            return self
        copy = self.model_copy(update=fields)
        for name in vars(copy).keys() - type(self).model_fields.keys():
            del vars(copy)[name]
        return copy


class StoredFormat(Model):
    FORMAT: ClassVar[str]
    VERSION: ClassVar[int]
    SPARSE: ClassVar[bool] = False
    """Whether to leave defaults out."""

    factory: str
    """The target's id."""

    def to_text(self) -> str:
        content = {
            "format": f"armdeploy-{self.FORMAT}",
            "version": self.VERSION,
            **self.model_dump(mode="json", exclude_defaults=self.SPARSE),
        }
        return json.dumps({**content, "checksum": digest(content)})

    @classmethod
    def from_text(cls, text: str, target: Target, name: str, hint: str) -> Self:
        try:
            content = json.loads(text)
            if content["format"] != f"armdeploy-{cls.FORMAT}":
                raise cls.refusal(name, f"is not an armdeploy {cls.FORMAT}", hint)
            if content["version"] > cls.VERSION:
                raise cls.refusal(name, "is from a newer version of armdeploy", UPGRADE)
            if content["factory"] != target.id:
                raise cls.refusal(name, f"is from another factory, {content['factory']}", hint)
            if content.pop("checksum") != digest(content):
                raise cls.refusal(name, "is damaged or was edited", hint)
            return cls.model_validate(cls.migrate(content))
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError, ValidationError):
            raise cls.refusal(name, f"is damaged, or is not an armdeploy {cls.FORMAT}", hint) from None

    @classmethod
    def migrate(cls, content: dict[str, Json]) -> dict[str, Json]:
        """Converts the content of any earlier version to this one."""
        return content

    @classmethod
    def refusal(cls, name: str, fault: str, hint: str) -> Refused:
        return Refused(Problem(f"bad-{cls.FORMAT}", f"The {cls.FORMAT} {name} {fault}.", hint))

    @classmethod
    def from_file(cls, path: Path, limit: int, target: Target, hint: str) -> Self:
        return cls.from_text(read_text(path, limit), target, display_path(path), hint)
