"""Finds the secrets inside ordinary text: connection strings, URLs, JSON, SQL, scripts, headers and sentences."""

import re
from collections.abc import Iterable, Iterator

from armdeploy.core.regex import lazy_pattern
from armdeploy.secrets.commands import command_spans
from armdeploy.secrets.literals import COMPUTED, typed_texts
from armdeploy.secrets.looks import Span, generated_spans, is_more_than_a_word, is_secret_value, key_format_spans
from armdeploy.secrets.names import STEMS, Suspicion, is_password_name, lower_ascii, suspicion_of, suspicion_of_header

_URL_PART = r"""[^\s"'\\<>\0]"""
# Inside dynamic SQL, each quote is doubled.
_SQL_ARGUMENT = r"\s*+(?:N?''[^'\n]{1,500}+''|N?'[^'\n]{0,500}+'|[\w@]++)\s*+"
_SQL_SECRET = r"\s*+N?(?:''([^'\n]++)''|'((?:[^'\n]|'')++)')"
# Secrets that what stands before them gives away. Each needs one of its clues, and has one group, the secret.
_BY_CONTEXT = {
    ("://",): r"://[^\s/:@]{0,200}+:([^\s/\0]{1,500})(?=@[\w\0\[])",
    ("bearer ", "basic "): (
        r"\b(?:bearer (?=[a-z]{0,40}+(?:[0-9=]|[._~+/-]\w)|[a-z]{20})|basic (?=[a-z+/]{0,60}+[0-9=]|[a-z]{20}))"
        r"(?!token|auth)([a-z0-9._~+/=-]{8,}+)"
    ),
    ("hook",): (
        r"(?:hooks\.slack\.com/\w++|/IncomingWebhook|discord(?:app)?\.com/api/webhooks|hooks\.zapier\.com/hooks/catch)"
        rf"/({_URL_PART}++)"
    ),
    ("telegram",): r"api\.telegram\.org/bot([\w:-]++)",
    ("code=",): rf"azurewebsites\.net/{_URL_PART}{{0,300}}?[?&]code=((?:(?!&){_URL_PART})++)",
    ("oracle:",): r"oracle:\w++:\w++/([^\s@\0]{1,200}+)@",
    ("bypassphrase", "pwdencrypt", "pwdcompare"): rf"(?:cryptbypassphrase|pwdencrypt|pwdcompare)\s*+\({_SQL_SECRET}",
    ("openrowset",): rf"openrowset\s*+\({_SQL_ARGUMENT},(?:{_SQL_ARGUMENT};){{2}}{_SQL_SECRET}",
    (
        "sp_add",
    ): rf"sp_add(?:(?:login|approle)\b{_SQL_ARGUMENT},|linkedsrvlogin\b(?:{_SQL_ARGUMENT},){{4}}){_SQL_SECRET}",
    ("identified",): r"""\bidentified\s++(?:with\s++\w++\s++)?by\s++(?:'([^'\n]++)'|"([^"\n]++)"|([^\s;]++)(?=;|\Z))""",
}
_CONTEXTS = [(clues, lazy_pattern(form, re.IGNORECASE)) for clues, form in _BY_CONTEXT.items()]
_USER_AND_PASSWORD = lazy_pattern(
    r"""\b(?:log[io]n|credentials?|creds|user(?:name)?\ ?/\ ?(?:password|pass|pwd?))
    (?:\ (?:for|of|to)(?:\ \S{1,40}+){1,3}?)? (?:\ (?:is|are|was|as|with):?|\ ?[:=])? \ ++
    [\w.@\\-]{1,80}+ (?:\ ?/\ ?|:) ([^\s/"'\0]{1,200}+)(?!/)""",
    re.IGNORECASE | re.VERBOSE,
)

_STEM = lazy_pattern(STEMS)
_NAME = lazy_pattern(r"[\w.-]*+")
_NAME_END = lazy_pattern(r"(?<![\w.-])[\w.-]++\Z")
_QUALIFIER = lazy_pattern(r"\b[A-Za-z]++ \Z")
_SETTER = lazy_pattern(r"""(?:set|option|put|add|config)\w*+\(\\*+["']\Z""", re.IGNORECASE)
_SEPARATOR = lazy_pattern(
    r"""(?P<pair> \\*+["'] [\s,]{0,40}+ \\*+["']? value \\*+["']? \s{0,9}+ [=:] \s{0,9}+ )  # "name": "x", "value":
    | (?P<argument> \\*+["'] , \s{0,9}+ (?=\\*+["']) )
    | (?P<element> (?:\ [\w:]++="[^"<>]{0,200}+")*+ >
        (?: (?P<cdata> \s{0,80}+ <!\[CDATA\[ ) | \s{0,80}+ (?=[^<>\n]{1,2000}+\s{0,80}+</) ) )
    | \ as\ string\ ?\( (?=["'])                                                       # a data flow's parameter
    | (?:\ ++(?:as\ )?n?(?:var)?char\ ?\(\w++\))? \\*+["']?\]? [ \t]{0,40}+
      (?: (?P<equals> :=|=>|->|=(?!=) ) | (?P<colon> : ) ) (?: \s{0,40}+(?=\\*+["']) | [ \t]{0,40}+ )
    | (?P<words> (?:\ (?:for|of)(?:\ \S{1,40}+){1,3}?)? (?:\ (?:is|was):?|\ -|:) \ ++ | [ \t]++ )""",
    re.VERBOSE | re.IGNORECASE,
)
# The first form ends one literal and starts the next, as in 'password=' + 'abc'.
_OPENING_QUOTE = lazy_pattern(r"""(?:(["'])\s?(?:\+|,|\|\|)\s?(?=\1))?[Nrf]?(?P<quote>''(?=\w)|\\*+["'])""")
_JOINS_CODE = lazy_pattern(r"\s*+(?:[+,&]|\|\|)(?:\s|[@$]|\w++[+(.])|\s++[+|]|\s*+[,)}\]]++\s*+\Z")
SCHEME = lazy_pattern(
    r"(?:bearer|basic|token|digest|ntlm|apikey|sharedkey|sharedaccesssignature|ssws)\b ?", re.IGNORECASE
)
"""What an Authorization header starts with."""

_WORD = lazy_pattern(r"""[^\s;&"'\\<\0]*+""")
_PASSWORD_WORD = lazy_pattern(r"(?:[^\s;&\0]++|&(?!\w++=))*+")
_CDATA = lazy_pattern(r"(?:[^\]]++|\](?!\]>))*+")
_ELEMENT = lazy_pattern(r"[^<\r\n]*+")
_LONGEST_ELEMENT = 4000
_DIGITS = lazy_pattern(r"[0-9]*+")
_BRACED = lazy_pattern(r"\{((?:[^}\n]|\}\}){1,500}+)\}")
_REST_OF_HEADER = lazy_pattern(r"""[^\r\n"'\\\0]*+""")
_NO_VALUE = lazy_pattern(
    r"[(\[{|>]|(?:null|none|true|false|\?|%s|[@$][a-z_]++|\w+\.\[?\w*(?:password|pwd)\]?)(?:[,)]|\Z)", re.IGNORECASE
)
_VARIABLE = lazy_pattern(r"[a-z_.]+[_.](?:password|pwd)[,)]?", re.IGNORECASE)
_CALL = lazy_pattern(r"[\w.]++[(\[]")
_STARTS_A_SENTENCE = lazy_pattern(
    r"(?:the|an?|see|in|is|from|to|of|for|not?|ask|use|used|set|get|same|this|your|name|stored|kept|read|required"
    r"|optional|string|key|please|must|should|will|comes|taken|provided|managed|n/a)\b[.,]?\Z",
    re.IGNORECASE,
)

# An unquoted value is told from code by what stands around it.
_SURROUNDINGS = 2000
_NEARBY = 200
_SQL_STATEMENT = lazy_pattern(r"\b(?:select\s|delete\s+from\s|update\s+(?:\S+\s+)?set\s|where\s)")
_SQL_COLUMN = lazy_pattern(r"(?:\b(?:set|where|and|or|on|when|not|select)\s|,)[\s(]*+[\w.@\[\]]*+\Z")
_SQL_NAME = lazy_pattern(r"(?:[a-z_:@][\w.]*+|\[)(?:[,()\w]|\Z)", re.IGNORECASE)
_LATER_PART = lazy_pattern(r"\s*+(?:[\w.-]++ ){0,2}\Z")
_NEXT_PART = lazy_pattern(r";\s*+[A-Za-z][\w .-]{0,60}+=")
_NEXT_FIELD = lazy_pattern(r"&\w++=[^;]{0,500}+\Z")
_REST_OF_PART = lazy_pattern(r"[^;\n\0]*+")
_CLOSING_QUOTE = lazy_pattern(r"""(?<!\\)\\*+(["'])\s*+[,)}\]]""")


def inline_spans(text: str, *, by_look: bool = False) -> list[Span]:
    """Lists where the secrets in a text are, in order. `by_look` adds generated keys that nothing else gives away."""
    if len(text) < 5:
        return []
    if results := typed_texts(text):
        return merged(span for each in results for span in each.traced(merged(_spans(each.text, by_look))))
    return merged(_spans(text, by_look))


def merged(spans: Iterable[Span]) -> list[Span]:
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start <= result[-1][1]:
            result[-1] = result[-1][0], max(end, result[-1][1])
        elif end > start:
            result.append((start, end))
    return result


def _spans(text: str, by_look: bool) -> Iterator[Span]:
    lowered = lower_ascii(text)
    for clues, pattern in _CONTEXTS:
        if any(map(lowered.__contains__, clues)):
            yield from (match.span(match.lastindex or 0) for match in pattern.finditer(text))
    if any(clue in lowered for clue in ("login", "logon", "cred", "user")):
        yield from (pair.span(1) for pair in _USER_AND_PASSWORD.finditer(text) if is_more_than_a_word(pair[1]))
    yield from _named_spans(text, lowered)
    yield from command_spans(text)
    yield from key_format_spans(text)
    yield from generated_spans(text) if by_look else ()


def _named_spans(text: str, lowered: str) -> Iterator[Span]:
    """Finds the values that follow a name such as `password`."""
    position = 0
    while stem := _STEM.search(lowered, position):
        head = _NAME_END.search(text, max(position, stem.start() - _NEARBY), stem.start())
        start, position = head.start() if head else stem.start(), _end_of(_NAME, text, stem.start())
        name = text[start:position]
        if name.lower() in ("key", "token") and (word := _QUALIFIER.search(text, max(0, start - 20), start)):
            name = max(name, word[0] + name, key=suspicion_of)
        is_suspect = max(suspicion_of(name), suspicion_of_header(name)) >= Suspicion.WEAK
        separator = _SEPARATOR.match(text, position) if is_suspect else None
        if separator and (span := _Assignment(text, name, start, separator).secret()):
            yield span
            position = span[1]


def _end_of(pattern: re.Pattern[str], text: str, start: int, limit: int | None = None) -> int:
    match = pattern.match(text, start, len(text) if limit is None else start + limit)
    return match.end() if match else start


class _Assignment:
    """A suspect name in a text, and the value that follows it."""

    def __init__(self, text: str, name: str, name_start: int, separator: re.Match[str]) -> None:
        self._text, self._name, self._name_start, self._separator = text, name, name_start, separator
        self._form, self._start = separator.lastgroup, separator.end()
        self._is_flag = name.startswith("-")
        is_header = self._form == "colon" and not self._is_flag and "-" in name
        self._is_header = is_header or name.lower() in ("authorization", "cookie")
        self._suspicion = suspicion_of_header(name) if self._is_header else suspicion_of(name)
        self._word = _PASSWORD_WORD if is_password_name(name) else _WORD

    def secret(self) -> Span | None:
        text, start = self._text, self._start
        if self._form == "argument" and not (self._is_flag or _SETTER.search(self._before(20))):
            return None
        if self._form == "element":
            return self._judged(
                start, _end_of(_CDATA if self._separator["cdata"] else _ELEMENT, text, start, _LONGEST_ELEMENT)
            )
        if opening := _OPENING_QUOTE.match(text, start):
            return self._quoted(opening.end(), opening["quote"])
        if self._form == "words" and not self._is_flag:
            return self._in_sentence()
        if self._form == "words" and text.startswith(("-", "$"), start):
            return None
        if self._form == "colon":
            return self._to_end_of_word(self._after_colon())
        return self._to_end_of_word(self._unquoted())

    def _to_end_of_word(self, span: Span | None) -> Span | None:
        """Completes a long secret. Only its start was judged, so that no text is read again and again."""
        is_cut = span and span[1] == self._start + _NEARBY
        return (span[0], _end_of(self._word, self._text, span[1])) if span and is_cut else span

    def _before(self, length: int) -> str:
        return self._text[max(0, self._name_start - length) : self._name_start]

    def _judged(self, start: int, end: int, suspicion: Suspicion | None = None) -> Span | None:
        if self._is_header:
            start = _end_of(SCHEME, self._text, start, end - start)
        value = self._text[start:end]
        suspicion = self._suspicion if suspicion is None else suspicion
        if value.startswith(COMPUTED) or not is_secret_value(suspicion, value):
            return None
        # In a query, a key is a column and its value is data.
        if self._suspicion < Suspicion.CERTAIN and self._is_sql_column():
            is_secret = self._suspicion is Suspicion.LIKELY and is_secret_value(Suspicion.WEAK, value)
            return (start, end) if is_secret else None
        return start, end

    def _quoted(self, start: int, quote: str) -> Span | None:
        inside = r"(?:[^'\n]++|'')*+" if quote == "'" else rf"(?:(?!(?<!\\){re.escape(quote)}).)*+"
        end = _end_of(re.compile(inside), self._text, start)
        value = self._text[start : min(end, start + _NEARBY)]
        if _JOINS_CODE.match(value):
            return None
        if self._form == "words" and not self._is_flag:
            # As in PASSWORD 'abc'. After any other name, a quoted word is more often that thing's name.
            is_password = is_password_name(self._name) and not value.startswith(" ")
            return self._judged(start, end, Suspicion.CERTAIN if is_password else Suspicion.WEAK)
        return self._judged(start, end)

    def _in_sentence(self) -> Span | None:
        end = _end_of(_PASSWORD_WORD, self._text, self._start, _SURROUNDINGS)
        word = self._text[self._start : end]
        if self._suspicion < Suspicion.LIKELY or not is_more_than_a_word(word) or _is_code(word):
            return None
        is_stated = is_password_name(self._name) or self._separator[0].strip()
        return self._judged(self._start, end, Suspicion.CERTAIN if is_stated else Suspicion.WEAK)

    def _after_colon(self) -> Span | None:
        text, start = self._text, self._start
        if self._is_header and self._suspicion is Suspicion.CERTAIN:
            return self._judged(start, _end_of(_REST_OF_HEADER, text, start))
        is_json = self._separator[0].lstrip("\\").startswith(('"', "'"))
        end = _end_of(_DIGITS if is_json else self._word, text, start, _NEARBY)
        word = text[start:end]
        if _NO_VALUE.match(word) or _STARTS_A_SENTENCE.match(word) or _CALL.match(word):
            return None
        if self._suspicion is Suspicion.LIKELY and not is_more_than_a_word(word):
            return self._judged(start, end, Suspicion.WEAK)
        return self._judged(start, end)

    def _unquoted(self) -> Span | None:
        text, start, is_password = self._text, self._start, is_password_name(self._name)
        if is_password and (braced := _BRACED.match(text, start)):
            return self._judged(*braced.span(1))
        end = _end_of(self._word, text, start, _NEARBY)
        word, is_tight = text[start:end], self._separator[0] == "=" or self._is_flag
        if self._suspicion < Suspicion.LIKELY:
            return None if _CALL.match(word) else self._judged(start, end)
        if _SQL_NAME.match(word) and self._is_sql_column():
            return None
        if not is_tight and _VARIABLE.fullmatch(word):
            return None
        if is_password and (part_end := self._end_of_connection_part()):
            return self._judged(start, part_end)
        if _NO_VALUE.match(word) or (_CALL.match(word) and not (is_tight and is_password)):
            return None
        # With spaces it is mostly code, where a bare word is a variable.
        is_code = not (is_tight or is_password or is_more_than_a_word(word))
        return self._judged(start, end, Suspicion.WEAK if is_code else Suspicion.CERTAIN)

    def _is_sql_column(self) -> bool:
        clause = self._before(_SURROUNDINGS).rpartition(";")[2].lower()
        is_quoted = clause.count("'") % 2 == 1
        return not is_quoted and bool(_SQL_COLUMN.search(clause[-_NEARBY:]) and _SQL_STATEMENT.search(clause))

    def _end_of_connection_part(self) -> int | None:
        """Returns where a password ends in a connection string, where it may hold spaces. None in other text."""
        text, start = self._text, self._start
        earlier, _, clause = self._before(_SURROUNDINGS).rpartition(";")
        end = _end_of(_REST_OF_PART, text, start, _SURROUNDINGS)
        follows_a_part = "=" in earlier and _LATER_PART.match(clause)
        stands_alone = not (earlier or clause.strip() or self._is_flag or text[end : end + 3].strip(";\r\n "))
        if not (follows_a_part or stands_alone or _NEXT_PART.match(text, end)) or end - start == _SURROUNDINGS:
            return None
        if not follows_a_part and _NEXT_FIELD.match(text, _end_of(_PASSWORD_WORD, text, start, _SURROUNDINGS)):
            return None
        # The connection string may itself be quoted, in JSON or SQL.
        closing = (each.start() for each in _CLOSING_QUOTE.finditer(text, start, end) if each[1] in earlier + clause)
        return next(closing, end)


def _is_code(word: str) -> bool:
    """Whether a word is a call, a type such as `varchar(50)`, a variable or an assignment."""
    return bool(_CALL.match(word)) or word.startswith(("@", "$", "(", "[")) or "=" in word.rstrip("=")
