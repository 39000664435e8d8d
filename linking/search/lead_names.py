"""What the first sentence of a Wikipedia article says about its subject."""

import re

_VERB = re.compile(r" (?:is|are|was|were) (?:(?:an?|the|any|one of)\b ?)?")
_ALSO = r"(?:(?:also|or|commonly|often|sometimes|formerly|better|otherwise|simply|more) )*"
_SEPARATOR = re.compile(rf"[(),;]|\b{_ALSO}(?:known as|called|referred to as|spelled)\b|\bor\b")
_LEADING = re.compile(rf"(?i)^(?:and )?{_ALSO}(?:as )?(?:(?:the|an?) )?")
_NAME = re.compile(r"[^\W\d_]{2,}(?:[ '-][^\W\d_]+){0,3}")
_ASIDE = re.compile(r"(?i)^(?:in|from|born|died|of|on|at|for|by|with|as|pronounced)\b")
_MAX_SUBJECT_LENGTH = 250


def names_in_lead(lead: str) -> list[str]:
    """The subject's other names, as in 'The mallard or wild duck (Anas platyrhynchos) is a...'.

    A comma alone gives no name, since 'Paris, Texas, is a city' does not call it Texas.
    """
    verb = _VERB.search(lead, 0, _MAX_SUBJECT_LENGTH)
    subject = lead[: verb.start()] if verb else ""
    names, start, opened_by, listing = [], 0, "", False
    for separator in (*_SEPARATOR.finditer(subject), None):
        piece = subject[start : separator.start() if separator else None]
        name = _LEADING.sub("", piece.strip(' "')).strip(' "')
        scientific = opened_by in ("(", ",") and re.fullmatch(r"[A-Z][a-z]+( [a-z]+){1,2}", name)
        if (listing or scientific) and _NAME.fullmatch(name) and not _ASIDE.match(name):
            names.append(name)
        if separator:
            start, opened_by = separator.end(), separator[0]
            listing = len(opened_by) > 1 or (listing and opened_by == ",")
    return names


def definition(sentence: str) -> str:
    """'1999 film by...', of 'Pizza is a 1999 film by...'."""
    verb = _VERB.search(sentence)
    return sentence[verb.end() :] if verb else sentence
