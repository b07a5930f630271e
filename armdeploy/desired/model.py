"""What a plan aims at."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from armdeploy.adf.resources import Key, Resources, Target
from armdeploy.config.rules import Rules
from armdeploy.core.jsontext import Json
from armdeploy.core.paths import PropertyPath
from armdeploy.core.problems import Location, Problem


@dataclass(frozen=True)
class Revision:
    description: str
    commit: str | None = None
    commit_time: int | None = None


@dataclass(frozen=True)
class Origin:
    """Where an overridden value came from."""

    description: str
    decided: bool = True
    """False for a value that is only inherited."""
    set_at: Location | None = None
    """The line of the patch or global parameter; None for a template parameter."""


@dataclass(frozen=True)
class ParameterUse:
    """All by lower-case name."""

    used: frozenset[str] = frozenset()
    """By what is deployed."""
    set_at: Mapping[str, Location] = field(default_factory=dict)
    overlooked: frozenset[str] = frozenset()
    """Neither set nor named under `inherit:`, though a pattern there may cover them."""


@dataclass(frozen=True)
class Restoring:
    scope: frozenset[Key]
    """Only these are written or deleted."""
    not_ours: frozenset[Key]
    """What comes back though no release of ours made it."""
    hotfixes: frozenset[Key]
    """What comes back as someone had edited it."""
    partial: bool
    """Whether something cannot be restored."""
    trigger_states: Mapping[Key, bool]
    """Whether each should run afterwards."""


@dataclass(frozen=True)
class Desired:
    environment: str
    target: Target
    revision: Revision
    rules: Rules
    resources: Resources
    """What may be written."""
    ignored: Resources = field(default_factory=dict)
    published: Resources = field(default_factory=dict)
    """Before patches, generated and ignored ones included."""
    template_is_empty: bool = False
    template_digest: str = ""
    group_digest: str = ""
    origins: Mapping[Key, Mapping[PropertyPath, Origin]] = field(default_factory=dict)
    merge_globals: Callable[[dict[str, Json]], dict[str, Json]] | None = None
    """Lays the group's global parameters over the live ones, when the template has none."""
    problems: Sequence[Problem] = ()
    missing_secrets: Sequence[Problem] = ()
    """Problems for a release, though not for a plan."""
    notes: Sequence[str] = ()
    parameters: ParameterUse = field(default_factory=ParameterUse)
    stale_patches: Mapping[int, str | None] = field(default_factory=dict)
    """By position among the group's patches, each with what its resource or path may be called now."""
    restoring: Restoring | None = None
    """Set when it comes from a backup."""
