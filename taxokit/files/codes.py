"""Nests codes by prefix: 111 is under 11, and 311 is under the range 31-33."""

import re
from collections.abc import Collection

MAX_CODE = 100
MAX_SPAN = 100
RANGE = re.compile(r"([A-Z]*)([0-9]+) ?[-\u2013] ?\1([0-9]+)")


def is_code(text: str) -> bool:
    return len(text) <= MAX_CODE and " " not in text and any(map(str.isdigit, text))


def code_parents(codes: Collection[str]) -> dict[str, str]:
    """Each code's parent, or "" at the top."""
    spans = {code: span for code in codes if (span := _span(code, codes))}
    within: dict[str, list[str]] = {}
    for code in sorted(spans, key=lambda code: len(spans[code])):
        for member in spans[code]:
            within.setdefault(member, []).append(code)
    counters = _counts_after_dots(codes)

    def parent(code: str) -> str:
        if code in spans:
            first, last = spans[code][0], spans[code][-1]
            wider = (other for other in within[first] if other != code and last in spans[other])
            if found := next(wider, ""):
                return found
        elif code in within:
            return within[code][0]
        stem = spans[code][0] if code in spans else code
        for end in range(len(stem) - 1, 0, -1):
            prefix = stem[:end]
            if counters and "." in prefix and stem[end] != ".":
                continue
            if prefix in codes or prefix in within:
                return prefix if prefix in codes else within[prefix][0]
        return ""

    return {code: parent(code) for code in codes}


def _span(code: str, codes: Collection[str]) -> list[str]:
    """The codes that a range covers. Beside a code 01, 01-02 is its child instead."""
    if not (match := RANGE.fullmatch(code)):
        return []
    letters, low, high = match.groups()
    if len(low) != len(high) or not 0 < int(high) - int(low) < MAX_SPAN:
        return []
    numbers = () if low in codes and not letters else range(int(low), int(high) + 1)
    return [f"{letters}{number:0{len(low)}}" for number in numbers]


def _counts_after_dots(codes: Collection[str]) -> bool:
    """Whether 2166.10 follows 2166.9, as in ESCO, and is not under 2166.1, as it is in ICD."""
    parts = [code.rpartition(".") for code in codes]
    long = [(stem, tail) for stem, dot, tail in parts if dot and len(tail) > 1 and tail.isdecimal()]
    following = sum(tail[0] != "0" and f"{stem}.{int(tail) - 1}" in codes for stem, tail in long)
    return following > 0.9 * len(long)
