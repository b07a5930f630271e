"""What one command cost on one subject."""

from dataclasses import dataclass

from benchmarks.project import Cost


@dataclass(frozen=True)
class Measurement:
    section: str
    subject: str
    command: str
    wall: float
    cpu: float
    megabytes: int
    fault: str = ""
    """With one, the figures do not count."""
    api: bool = False
    """Whether it is the Python API's method, and not the command."""

    @property
    def title(self) -> str:
        return f"{self.command}, API" if self.api else self.command


@dataclass(frozen=True)
class Subject:
    section: str
    name: str

    def measured(self, command: str, cost: Cost, fault: str = "", code: int = 0, api: bool = False) -> Measurement:
        if cost.code != code:
            fault = f"Exit {cost.code}, not {code}: {cost.output[-500:]}"
        figures = round(cost.wall, 2), round(cost.cpu, 3), round(cost.megabytes)
        return Measurement(self.section, self.name, command, *figures, fault, api)
