"""Finds the passwords that command lines pass by position or by a one-letter flag."""

from collections.abc import Iterator

from armdeploy.core.regex import lazy_pattern
from armdeploy.secrets.looks import Span, is_more_than_a_word, is_secret_value
from armdeploy.secrets.names import Suspicion, lower_ascii

_ARGUMENT = r"""(?:\\?"([^"\n]+?)\\?"|'([^'\n]++)'|(?![-"'])([^\s"'\0]++))"""
_AFTER_USER = r"""[\\"']{0,2}+[^\s:%,"']*+[:%,]([^\s"'\0]++)"""
# What comes before the password, for each program. The same letter is a port or a path to other programs.
_PASSWORD_AFTER = {
    "sqlcmd|bcp|osql|isql|zip|unzip|mosquitto_pub": rf"\s[-/]P\s*+{_ARGUMENT}",
    "mysql|mysqldump|mysqladmin|mariadb|7z|7za|rar": rf"\s-p{_ARGUMENT}",
    "login|mongo|mongosh|mongodump|mongoexport|mongoimport|beeline|cqlsh": rf"\s-p\s++{_ARGUMENT}",
    "sshpass": rf"(?<=sshpass)\s++-p\s*+{_ARGUMENT}",
    "redis-cli": rf"\s-a\s++{_ARGUMENT}",
    "ldapsearch|ldapmodify": rf"\s-w\s++{_ARGUMENT}",
    "openssl": rf"\s-[kK]\s++{_ARGUMENT}",
    "dtexec": rf"(?i:\s/de(?:crypt)?)\s++{_ARGUMENT}",
    "curl|lftp|smbclient": rf"\s(?:-[a-zA-Z]{{0,4}}?[uU]\s*+|--(?:proxy-)?user[\s=]++){_AFTER_USER}",
    "sqlplus|sqlldr|expdp|impdp": r"""[\s="']\w++/([^\s@"'/\0]++)(?!/)""",
    "net use": rf"(?i:\s/u(?:ser)?):\S++\s++(?!/\w++:){_ARGUMENT}|\s\\\\\S++\s++(?!/\w++:){_ARGUMENT}",
    "convertto-securestring": rf"(?i:(?<=securestring)(?:\s++-(?:string|asplaintext|force))*+)\s++{_ARGUMENT}",
}
_BY_PROGRAM = {name: lazy_pattern(form) for names, form in _PASSWORD_AFTER.items() for name in names.split("|")}
_PROGRAM = lazy_pattern(rf"(?<![\w-])(?:{'|'.join(_BY_PROGRAM)})(?=(?:\.exe)?\"?\s)")
_COMMAND = lazy_pattern(r"(?:[^\n\\^`]++|[\\^`]\r?\n?)++")
_ANY_PROGRAM = lazy_pattern(rf"(?<!\S)-[pP]\s++{_ARGUMENT}|(?<!\S)(?:-u|--user)\s++{_AFTER_USER}")
_USER_FLAG = lazy_pattern(r"(?<!\S)(?:-[uU]|--user(?:name)?)\s")


def command_spans(text: str) -> Iterator[Span]:
    if " " not in text or not ("-" in text or "/" in text):
        return
    lowered = lower_ascii(text)
    for command in _COMMAND.finditer(text):
        start, end = command.span()
        programs: dict[str, int] = {}
        for program in _PROGRAM.finditer(lowered, start, end):
            programs.setdefault(program[0], program.end())
        for name, position in programs.items():
            for match in _BY_PROGRAM[name].finditer(text, position, end):
                if is_secret_value(Suspicion.CERTAIN, match[match.lastindex or 0]):
                    yield match.span(match.lastindex or 0)
        if "-" in command[0]:
            has_user = _USER_FLAG.search(text, start, end)
            for match in _ANY_PROGRAM.finditer(text, start, end):
                value = match[match.lastindex or 0]
                if is_secret_value(Suspicion.WEAK, value) or (has_user and is_more_than_a_word(value)):
                    yield match.span(match.lastindex or 0)
