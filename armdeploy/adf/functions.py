"""The functions of Data Factory's expression language, with the numbers of arguments that its engine takes."""

from typing import NamedTuple


class Function(NamedTuple):
    name: str
    least: int
    most: int | None

    def takes(self, count: int) -> bool:
        return self.least <= count and (self.most is None or count <= self.most)


_TABLE = {
    (0, 0): "pipeline dataset linkedService item trigger triggerBody triggerOutputs",
    (0, 1): "guid utcNow",
    (1, 1): """activity variables items array base64 base64ToBinary base64ToJson base64ToString binary bool dataUri
        dataUriToBinary dataUriToString dayOfMonth dayOfWeek dayOfYear decimal decodeBase64 decodeDataUri
        decodeUriComponent empty encodeBase64 first int isInt json last length not reverse string ticks toLower
        toUpper trim uriComponentToBinary uriComponentToString uriHost uriPath uriPathAndQuery uriPort uriQuery
        uriScheme xml""",
    (1, 2): "float isFloat sort startOfDay startOfHour startOfMonth",
    (1, 3): "formatDateTime parseDateTime",
    (1, None): "and or coalesce concat createArray min max encodeUriComponent uriComponent",
    (2, 2): """add sub mul div mod chunk contains dateDifference endsWith startsWith greater greaterOrEquals less
        lessOrEquals indexOf lastIndexOf join rand range removeProperty skip take split xpath""",
    (2, 3): """addDays addHours addMinutes addSeconds convertFromUtc convertToUtc formatNumber formatTimeSpan
        getFutureTime getPastTime slice substring""",
    (2, None): "equals strongEquals intersection union",
    (3, 3): "if replace nthIndexOf addProperty setProperty",
    (3, 4): "addToTime subtractFromTime convertTimeZone",
}

FUNCTIONS = {name.lower(): Function(name, *counts) for counts, names in _TABLE.items() for name in names.split()}
"""By lower-case name."""

ENGINE_FUNCTIONS = frozenset(
    ("action", "actions", "actionbody", "actionoutputs", "body", "outputs", "parameters", "result", "workflow")
) | {"iterationindexes"}
"""The engine has these too, though Data Factory does not document them."""

DATE_FORMAT_POSITIONS = {
    "utcnow": 0,
    **dict.fromkeys(("formatdatetime", "startofday", "startofhour", "startofmonth"), 1),
    **dict.fromkeys(("adddays", "addhours", "addminutes", "addseconds", "getfuturetime", "getpasttime"), 2),
    **dict.fromkeys(("convertfromutc", "converttoutc"), 2),
    **dict.fromkeys(("addtotime", "subtractfromtime", "converttimezone"), 3),
}
"""Which argument is the format of the date that a function returns."""
