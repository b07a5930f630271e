"""`init --ci`: writes the pipelines of Azure DevOps or the workflows of GitHub, for new or existing variable groups."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Literal

from armdeploy.actions.context import Context
from armdeploy.actions.init import InitFlags, InitResult, init, init_example, source_from_root
from armdeploy.authoring.pipelines import rendering
from armdeploy.authoring.pipelines.layout import Layout, Target, read_layout
from armdeploy.authoring.pipelines.requirement import action_in, for_action, for_pip, installed_from
from armdeploy.config.folder import GroupFolder
from armdeploy.core.files import MEGABYTE, create_all, display_path, read_text, write_whole, writing
from armdeploy.core.problems import Problem, Refused, WrongUsage, some_of

# The usual words of environments, in the order of release. A name with none of them comes before staging.
_STAGES = ("dev", "test|tst|qa|sit|int", "uat|acc", "", "stag|stg|pre|non", "prod|prd|live")


@dataclass(frozen=True)
class PipelineFlags:
    service: Literal["azure", "github"]
    requirement: str | None = None
    branch: str | None = None
    image: str | None = None
    overwrite: bool = False
    depends_on: Sequence[str] = ()
    """Each as ENV=OTHER,OTHER."""

    def validate(self) -> None:
        for flag, text in (("--branch", self.branch), ("--image", self.image)):
            if text is not None and not (text.isprintable() and re.fullmatch(r"[^\s~^:?*\[\\-][^\s~^:?*\[\\]*", text)):
                raise WrongUsage(Problem("usage", f"{flag} is not a name.", "Give the name alone, without spaces."))


@dataclass(frozen=True)
class PipelinesResult:
    written: list[Path]
    replaced: list[Path]
    notes: list[str]
    next_steps: list[str]
    groups: InitResult | None = None
    """The variable groups that were written first."""


def init_with_pipelines(
    context: Context, groups: InitFlags, flags: PipelineFlags, *, example: bool = False
) -> PipelinesResult:
    """Writes the example, or the named groups that do not exist yet, and then the pipelines."""
    flags.validate()
    existing = GroupFolder.open(context.groups).files if context.groups.is_dir() else {}
    new = [name for name in groups.environments if name.lower() not in existing]
    # With options that fill a group, `init` says why there is none to fill.
    wanted = replace(groups, environments=new or groups.environments)
    result = init(context, wanted) if new or groups.fills_groups else None
    # A fixed commit was for the new groups alone. A pipeline with it would never release anything newer.
    source = None if result and result.followed else context.flags.source
    with _removed_on_failure(result.files if result else init_example() if example else []):
        written = _write_pipelines(context, groups.environments, flags, source)
    again = "If you add a $(variable) to a group, run this command again with --overwrite, so that jobs get it."
    return replace(written, groups=result, next_steps=[again, *written.next_steps]) if result else written


@contextmanager
def _removed_on_failure(files: Sequence[Path]) -> Iterator[None]:
    """Takes back the files that this command has just created, so that a refusal leaves nothing behind."""
    try:
        yield
    except BaseException:
        for path in files:
            path.unlink()
            with suppress(OSError):
                for folder in takewhile(lambda each: each.resolve() != Path.cwd(), path.parents):
                    folder.rmdir()
        raise


def _write_pipelines(
    context: Context, environments: Sequence[str], flags: PipelineFlags, source: str | None
) -> PipelinesResult:
    """`environments` are in the order of release. Without any, it takes all but dev, and orders them by their names."""
    folder = GroupFolder.open(context.groups)
    names = list(environments) or _in_usual_order(folder.environments)
    if not names:
        raise Refused(Problem("no-groups", "There is no environment to release.", "Name them: `init staging prod`."))
    source = source_from_root(source, folder.root) if source else None
    layout = read_layout(folder, names, source, flags.branch and flags.branch.removeprefix("refs/heads/"))
    _validate_names([each.name for each in layout.targets], [each.id for each in layout.targets])
    layout = replace(layout, targets=_with_dependencies(layout.targets, flags.depends_on))
    is_azure = flags.service == "azure"
    requirement = _requirement(flags, layout)
    render = rendering.azure_files if is_azure else rendering.github_files
    texts = render(layout, flags.image or "ubuntu-latest", requirement)
    files = {layout.top / path: text for path, text in texts.items()}
    written, replaced = _write(files, flags.overwrite)
    steps = _azure_steps(layout, requirement) if is_azure else _github_steps(layout, requirement)
    return PipelinesResult(written, replaced, list(_notes(layout, folder)), list(steps))


def _in_usual_order(names: Sequence[str]) -> list[str]:
    def stage(name: str) -> int:
        found = (number for number, words in enumerate(_STAGES) if words and _has_word(name, words))
        return next(found, _STAGES.index(""))

    # Dev is the factory that people edit. Its group is there for `generate` or `diff`.
    return sorted([name for name in names if name.lower() not in ("dev", "development")] or names, key=stage)


def _has_word(name: str, words: str) -> bool:
    return bool(re.search(rf"(?<![a-z])(?:{words})", name.lower()))


def _with_dependencies(targets: Sequence[Target], given: Sequence[str]) -> list[Target]:
    """Each waits for the one before it, unless `given` names others. Those must come earlier, so there is no cycle."""
    names = [each.name.lower() for each in targets]
    waits: dict[str, list[str]] = {}
    for text in given:
        name, equals, listed = (part.strip() for part in text.lower().partition("="))
        others = [each.strip() for each in listed.split(",") if each.strip()]
        if not (equals and name in names and set(others) <= set(names[: names.index(name)])):
            message = f"--depends-on {text} does not name an environment, and after = those that come before it."
            hint = f"Their order is {', '.join(each.name for each in targets)}. To change it, name them after init."
            raise WrongUsage(Problem("usage", message, hint))
        waits.setdefault(name, []).extend(others)
    by_name = dict(zip(names, targets, strict=True))
    return [
        replace(each, depends_on=tuple(map(by_name.__getitem__, dict.fromkeys(waits.get(name, names[:number][-1:])))))
        for number, (name, each) in enumerate(by_name.items())
    ]


def _validate_names(names: Sequence[str], ids: Sequence[str]) -> None:
    lowered = [each.lower() for each in ids]
    for name, each in zip(names, lowered, strict=True):
        if not re.fullmatch(r"\w[\w.-]{0,79}", name, re.ASCII):
            hint = "Rename its file, in at most 80 English letters, digits, _ and -."
            raise Refused(Problem("bad-name", f"A pipeline cannot name a stage after '{name}'.", hint))
        if len(same := [other for other, its in zip(names, lowered, strict=True) if its == each]) > 1:
            message = f"{' and '.join(same)} would be one stage of the pipeline."
            raise Refused(Problem("bad-name", message, "Name each once. To a pipeline, - . and _ are the same."))


def _requirement(flags: PipelineFlags, layout: Layout) -> str | None:
    """Returns the one that was given, or else the one that the pipelines have, or else where this armdeploy is from."""
    is_azure = flags.service == "azure"
    if flags.requirement is not None:
        return (for_pip if is_azure else for_action)(flags.requirement.strip(), layout.top)
    path = layout.top / (rendering.AZURE_REQUIREMENT if is_azure else rendering.GITHUB_ACTION)
    line = r"(?m)^[ \t]*([^#\s].*?)\s*$" if is_azure else r"""uses: +["']?((?!OWNER/)[^\s"']*github-action[^\s"']*)"""
    if path.is_file() and (named := re.search(line, read_text(path, MEGABYTE))):
        return named[1]
    found = installed_from()
    return found if is_azure else action_in(found) if found and "github" in found.split("/")[2] else None


def _write(files: Mapping[Path, str], overwrite: bool) -> tuple[list[Path], list[Path]]:
    """Returns the files that are new, and those that were replaced. One that already has its text is left alone."""
    new = {path: text.encode() for path, text in files.items() if not os.path.lexists(path)}
    differing = [path for path, text in files.items() if path not in new and not _holds(path, text)]
    if differing and not overwrite:
        message = f"Nothing was written, as this would replace {some_of(map(display_path, differing))}."
        hint = "Move them away. Or commit them, pass --overwrite, and take your own edits back with git."
        raise Refused(Problem("file-exists", message, hint))
    hint = "Check the file and its folder, and run this again."
    create_all(new, hint)
    with _removed_on_failure(list(new)), ExitStack() as undo:
        for path in differing:
            with writing(path, hint):
                earlier = path.read_bytes()
                write_whole(path, files[path].encode())
            undo.callback(write_whole, path, earlier)
        undo.pop_all()
    return list(new), differing


def _holds(path: Path, text: str) -> bool:
    with suppress(Refused):
        # On Windows, git changes the ends of lines.
        return read_text(path, MEGABYTE).splitlines() == text.splitlines()
    return False


def _notes(layout: Layout, folder: GroupFolder) -> Iterator[str]:
    names = [each.name for each in layout.targets]
    waits = [[each.name for each in target.depends_on] for target in layout.targets]
    if waits == [[], *([name] for name in names[:-1])]:
        yield f"The pipelines run from {layout.branch}, and release {', then '.join(names)}."
    else:
        yield f"The pipelines run from {layout.branch}."
        for name, others in zip(names, waits, strict=True):
            yield f"They release {name} {'after ' + ' and '.join(others) if others else 'without waiting for another'}."
    if others := [name for name in folder.environments if name not in names]:
        yield f"They leave out {some_of(others)}. To choose the environments and their order, name them after init."
    for branch in layout.source_branches:
        if branch not in layout.publish_branches:
            yield f"A push to {branch} starts no release. Start one by hand, from {layout.branch}."
    if not layout.validated:
        yield "This branch holds no factory, so a pull request is compared, but not validated."


def _azure_steps(layout: Layout, requirement: str | None) -> Iterator[str]:
    if not requirement:
        yield f"In {rendering.AZURE_REQUIREMENT}, say where armdeploy is: a git URL with a commit, or a wheel."
    for target in layout.targets:
        name = rendering.azure_name(target)
        yield (
            f"For {target.name}, create the service connections {name}-reader and {name}, "
            f"and the environment {name} with an approval and an exclusive lock."
        )
        for group, variables in ((name, target.variables), (f"{name}-secrets", target.secrets)):
            if variables:
                yield f"Put {some_of(variables, 20)} in the Library group {group}."
    yield (
        f"Give each connection and Library group a branch control check for refs/heads/{layout.branch}. "
        "Without it, a run from any other branch can use them, with no approval."
    )
    yield "Commit the files, and create a pipeline from azure-pipelines.yml."
    for branch in layout.publish_branches:
        yield f"Commit {rendering.AZURE_ON_PUBLISH} to {branch}, under the name azure-pipelines.yml."
    if layout.publish_branches:
        yield "On that pipeline, let the build service queue builds."
    yield f"Create a pipeline from {rendering.AZURE_PULL_REQUEST}, and make it a build validation of {layout.branch}."
    yield "On the repository, let the build service contribute to pull requests."


def _github_steps(layout: Layout, requirement: str | None) -> Iterator[str]:
    if not requirement:
        yield f"In {rendering.GITHUB_ACTION}, replace OWNER and COMMIT, to say where armdeploy is."
    for target in layout.targets:
        name, variables = target.name, some_of(["AZURE_CLIENT_ID", "AZURE_TENANT_ID", *target.variables], 20)
        yield (
            f"Create the GitHub environments {name}-plan, and {name} with required reviewers. "
            f"Limit both to {layout.branch}, and give each the variables {variables}."
        )
        if target.secrets:
            yield f"Give the environment {name} the secrets {some_of(target.secrets, 20)}."
    yield "In Azure, give each environment's identity a federated credential for that environment."
    yield "Commit the files."
    for branch in layout.publish_branches:
        yield f"Commit {rendering.GITHUB_ON_PUBLISH} to {branch} too."
