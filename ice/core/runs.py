"""One simulation of one climate model."""

import re
from typing import NamedTuple

HISTORICAL = "historical"
_SCENARIO = r"ssp\d{3}(?:-over)?|rcp\d\d|scen7-[a-z]+"
_FIRST_SCENARIO_YEARS = {"rcp": 2006, "ssp": 2015, "sce": 2022}  # of CMIP5, CMIP6 and CMIP7
_JOINED = re.compile(rf"hist(?:orical)?[\W_]*(?P<after>{_SCENARIO})|(?P<before>{_SCENARIO})[\W_]*hist(?:orical)?")
_PHYSICS = re.compile(r"r\d+i\d+p(\d+)")


class Run(NamedTuple):
    model: str
    experiment: str
    member: str

    @classmethod
    def named(cls, model: object, experiment: object, member: object) -> "Run":
        """From names as people write them. A spreadsheet turns the member `001` into `1`, so this does too."""
        member = str(member).strip().lower()
        return cls(
            str(model).strip(),
            _experiment(str(experiment)),
            str(int(member)) if member.isdecimal() else member,
        )

    @property
    def key(self) -> tuple[str, str, str]:
        """For matching runs across files, whatever their letter case."""
        return self.model.casefold(), self.experiment.casefold(), self.member

    @property
    def physics(self) -> int:
        """The physics index of a CMIP member, such as 3 in `r1i1p3f1`. It is 1 for a member named in any other way."""
        label = _PHYSICS.search(self.member)
        return int(label[1]) if label else 1

    @property
    def configuration(self) -> tuple[str, int]:
        """The model and its physics index. Each configuration has its own climate, and so its own baseline."""
        return self.model, self.physics

    def __str__(self) -> str:
        return " ".join(self)


def first_scenario_year(experiment: str) -> int | None:
    """The year in which a scenario takes over from the historical run. It is None for any other experiment."""
    return _FIRST_SCENARIO_YEARS[experiment[:3]] if re.fullmatch(_SCENARIO, experiment) else None


def is_standard(experiment: str) -> bool:
    """Whether this is the historical experiment or a scenario."""
    return experiment == HISTORICAL or first_scenario_year(experiment) is not None


def scenarios_in(text: str) -> set[str]:
    """The scenarios that a file's name or history mentions."""
    return set(re.findall(rf"(?:{_SCENARIO})(?!\d)", text.lower()))


def _experiment(name: str) -> str:
    """`SSP5-8.5` and `historical+ssp585` are `ssp585`. Other names, such as `piControl`, stay as they are."""
    if joined := _JOINED.fullmatch(name.strip().lower()):
        return joined["after"] or joined["before"]
    plain = name.lower().translate(str.maketrans("", "", "-._ "))
    is_known = plain == HISTORICAL or (plain[:3] in ("ssp", "rcp") and plain[3:].isdecimal())
    return plain if is_known else name.strip()
