"""Releases Azure Data Factory. docs/reference/python-api.md describes what this package exports."""

from typing import TYPE_CHECKING

from armdeploy.core.problems import ArmdeployError, Problem, Refused, WrongUsage

if TYPE_CHECKING:
    from armdeploy.project import Diff, Outcome, Plan, Project, Pulled

__all__ = ["ArmdeployError", "Diff", "Outcome", "Plan", "Problem", "Project", "Pulled", "Refused", "WrongUsage"]
__version__ = "0.2.0"


def __getattr__(name: str) -> object:
    """Loads the API on first use, so that `armdeploy --help` stays quick."""
    if name not in __all__:
        raise AttributeError(f"module 'armdeploy' has no attribute '{name}'")
    from armdeploy import project

    return getattr(project, name)
