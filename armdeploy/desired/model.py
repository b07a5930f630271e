"""What a plan aims at: the desired state, the scope that it may touch, and what was found on the way."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from armdeploy.adf.kinds import GLOBAL_PARAMETERS, PIPELINES
from armdeploy.adf.resources import Key, Resource, Resources, Target, key_of
from armdeploy.config.group import Group
from armdeploy.config.rules import Rules
from armdeploy.core.jsonvalues import Json
from armdeploy.core.paths import PropertyPath, value_at
from armdeploy.core.problems import Location, Problem
from armdeploy.sources.export.repairs import Repair
from armdeploy.sources.template import Template


@dataclass(frozen=True)
class Revision:
    description: str
    commit: str | None = None
    commit_time: int | None = None
    repository: Path | None = None
    """A folder of the clone that has the commit."""
    is_git_mode: bool = False
    """Whether it holds Git-mode files. Their commits cannot be compared with those of a publish branch."""
    digest_template: Callable[[], str | None] = field(default=lambda: None, compare=False)
    """Hashes the template. It is a call, since a plan seldom needs the hash, and that of an export is slow."""
    promoted_from: str | None = None
    """The environment that it was taken from."""
    selection: tuple[str, ...] = ()
    """For a rollback: the options with which the release that it goes back to left some of its source out."""
    unverified: bool = False
    """For a rollback: whether that release ended before its smoke tests did."""

    @property
    def template(self) -> str | None:
        """A short hash of the template."""
        return (digest := self.digest_template()) and digest[:12]


@dataclass(frozen=True)
class Origin:
    """Where an overridden value came from."""

    description: str
    decided: bool = True
    """False for a value that is only inherited."""
    set_at: Location | None = None
    """The line of the patch or global parameter; None for a template parameter."""
    parameter: str | None = None
    """The template parameter, if the value is all of that and nothing else."""
    replaced: bool = False
    """True if `replace` made the value. Nobody typed it, so the rest of it is still dev's."""
    replaced_parameters: tuple[str, ...] = ()
    """The template parameters in it that `replace` changed."""


INHERITED = Origin("inherited from dev", decided=False)


@dataclass(frozen=True)
class PlainValue:
    """A global parameter's value or a credential's identity that dev published with no parameter in its place."""

    resource: Resource
    path: PropertyPath

    @property
    def value(self) -> Json:
        return value_at(self.resource.properties, self.path)


@dataclass(frozen=True)
class ParameterUse:
    """How the group treats the template's parameters, all by lower-case name."""

    used: frozenset[str] = frozenset()
    """Those that a deployed resource reads."""
    set_at: Mapping[str, Location] = field(default_factory=dict)
    overlooked: frozenset[str] = frozenset()
    """Those neither set nor named under `inherit:`, though a pattern there may cover them."""
    replaced: frozenset[str] = frozenset()
    """Those that `replace` sets. They are in `set_at` too."""


@dataclass(frozen=True)
class Replacement:
    name: str
    """The parameter, or the path of a patch."""
    old: Json
    new: Json
    location: Location
    by_replace: bool = False


@dataclass(frozen=True)
class SetOnce:
    """A place that a patch with `once` sets."""

    key: Key
    path: PropertyPath
    value: Json
    """The patch's value, in which `$(NOW)` is not filled in yet."""
    patched_inside: tuple[PropertyPath, ...] = ()
    """The parts of it that later patches set."""


@dataclass(frozen=True)
class SmokeTest:
    pipeline: str
    arguments: Mapping[str, Json]
    timeout: float
    location: Location

    @property
    def key(self) -> Key:
        return key_of(PIPELINES, self.pipeline)


@dataclass(frozen=True)
class Maintenance:
    """A `pause` or a `resume`."""

    action: Literal["pause", "resume"]
    patterns: Sequence[str] = ()


@dataclass(frozen=True)
class SourceInputs:
    """What the desired state was made from. A saved plan checks that none of it has changed."""

    evaluated: Resources = field(default_factory=dict)
    """The resources in ARM's form, as `render` prints them."""
    group_digest: str = ""


@dataclass(frozen=True)
class Restoring:
    """What a desired state also needs when it comes from a backup."""

    unreleased: frozenset[Key]
    """Resources that come back although armdeploy never released them."""
    hotfixes: frozenset[Key]
    """Resources that come back as someone had edited them."""
    trigger_states: Mapping[Key, bool]
    """Whether each trigger should run afterwards."""
    untouched_globals: Resources
    """Global parameters that stay as they are, with their secrets. ARM writes them again with the others."""
    unverified: Sequence[Resource] = ()
    """Resources that get their earlier settings with today's secret, which may not fit them."""
    to: int | None = None
    """The release that a rollback goes back to."""
    undoes: Sequence[int] = ()


@dataclass(frozen=True)
class DesiredState:
    environment: str
    target: Target
    revision: Revision
    resources: Resources
    origins: Mapping[Key, Mapping[PropertyPath, Origin]] = field(default_factory=dict)
    inputs: SourceInputs = field(default_factory=SourceInputs)
    restoring: Restoring | None = None
    set_once: Sequence[SetOnce] = ()
    published_keys: Mapping[Key, Key] = field(default_factory=dict)
    """For each resource that `rename` gave another name, the key that it had."""
    smoke_tests: Sequence[SmokeTest] = ()
    maintenance: Maintenance | None = None
    """It goes with `restoring`, as it touches only what it names."""


@dataclass(frozen=True)
class Scope:
    """What a plan may touch."""

    rules: Rules
    ignored: Resources = field(default_factory=dict)
    """The source's resources that `ignore:` holds back."""
    only: frozenset[Key] | None = None
    """If set, nothing else is deleted."""
    owns_globals: bool = True
    """False if the source has no global parameters. The factory then keeps its own."""
    unselected: frozenset[Key] = frozenset()
    """The source's resources that a selection cannot reach. Their faults refuse nothing."""

    def ignored_keys(self, live: Resources) -> set[Key]:
        """Returns what is ignored. A folder pattern counts if it matches in the source or in the factory."""
        return {*self.ignored, *(key for key, each in live.items() if self.rules.ignores(each))}

    def may_delete(self, key: Key) -> bool:
        return (self.only is None or key in self.only) and (self.owns_globals or key.type != GLOBAL_PARAMETERS)


@dataclass(frozen=True)
class Diagnostics:
    """What was found while the desired state was built, for the checks and for `check --fix`."""

    problems: Sequence[Problem] = ()
    missing_secrets: Sequence[Problem] = ()
    """These refuse a release, but not a plan."""
    not_restored: Sequence[Problem] = ()
    """What a backup cannot bring back. The run goes ahead, and fails at its end."""
    notes: Sequence[str] = ()
    published: Resources = field(default_factory=dict)
    """The resources before patches, generated and ignored ones included."""
    template_is_empty: bool = False
    replacements: Sequence[Replacement] = ()
    parameters: ParameterUse = field(default_factory=ParameterUse)
    undecided: Sequence[PlainValue] = ()
    """The plain values that are neither set nor inherited."""
    stale_patches: Mapping[int, str | None] = field(default_factory=dict)
    """For each stale patch, by its position in the group, the likely new name of its resource or path."""
    stale_words: frozenset[str] = frozenset()
    """The entries of `replace` that change nothing."""
    stale_renames: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each entry of `rename` that changes nothing, the resources that it may be meant for."""
    locate: Callable[[Key, PropertyPath], Location | None] = field(default_factory=lambda: lambda key, path: None)
    """Gives the file and line of a resource's property in the source."""
    repairs: Sequence[Repair] = ()
    """What the export of Git-mode files changed or left out."""


@dataclass(frozen=True)
class Goal:
    """All that a plan needs, apart from the live factory and its record."""

    desired: DesiredState
    scope: Scope
    diagnostics: Diagnostics


@dataclass(frozen=True)
class Environment(Goal):
    """The goal of a release, with the variable group and the template that it comes from."""

    group: Group
    template: Template

    @property
    def name(self) -> str:
        return self.group.environment
