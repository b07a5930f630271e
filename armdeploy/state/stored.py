"""The base of every stored format: it has a name, a version and a checksum, which are checked on reading."""

import json
from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from armdeploy.adf.resources import Target
from armdeploy.core.files import display_path, read_text
from armdeploy.core.jsonvalues import digest
from armdeploy.core.problems import Problem, Refused


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, populate_by_name=True)

    def changed(self, **fields: object) -> Self:
        """Returns a copy with these fields replaced. Unlike `model_copy`, it drops cached properties."""
        return self.model_construct(None, **{name: getattr(self, name) for name in type(self).model_fields} | fields)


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
            **self.model_dump(mode="json", by_alias=True, exclude_defaults=self.SPARSE),
        }
        return json.dumps({**content, "checksum": digest(content)})

    @classmethod
    def from_text(cls, text: str, target: Target, name: str, hint: str) -> Self:
        try:
            content = json.loads(text)
            if content["format"] != f"armdeploy-{cls.FORMAT}":
                raise cls.refusal(name, f"is not an armdeploy {cls.FORMAT}", hint)
            if content["version"] > cls.VERSION:
                raise cls.refusal(name, "is from a newer version of armdeploy", "Upgrade armdeploy.")
            if content["factory"] != target.id:
                raise cls.refusal(name, f"is from another factory, {content['factory']}", hint)
            if content.pop("checksum") != digest(content):
                raise cls.refusal(name, "is damaged or was edited", hint)
            return cls.model_validate(content)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError, ValidationError):
            raise cls.refusal(name, f"is damaged, or is not an armdeploy {cls.FORMAT}", hint) from None

    @classmethod
    def refusal(cls, name: str, fault: str, hint: str) -> Refused:
        return Refused(Problem(f"bad-{cls.FORMAT}", f"The {cls.FORMAT} {name} {fault}.", hint))

    @classmethod
    def from_file(cls, path: Path, limit: int, target: Target, hint: str) -> Self:
        return cls.from_text(read_text(path, limit), target, display_path(path), hint)
