"""Small changes to C source: an operator, a constant, a bound or an index."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# Comments, strings, directives other than macros, and registrations are left as they are.
UNTOUCHED = re.compile(
    r'//.*|"(?:\\.|[^"\\])*"|^#(?!define).*|^(?:OD_[A-Z]+|PORTABLE_KERNEL)\((?s:.*?)\);$', re.M
)
OPERATORS = {
    "+": ["-"],
    "-": ["+"],
    "*": ["+", "/"],
    "/": ["*", "%"],
    "%": ["/"],
    "+=": ["-=", "="],
    "-=": ["+="],
    "*=": ["/="],
    "/=": ["*="],
    "==": ["!="],
    "!=": ["=="],
    "&&": ["||"],
    "||": ["&&"],
}
BOUNDS = {"<": ["<=", "< -1 +"], "<=": ["<"], ">": [">="], ">=": [">"]}


class Mutant(NamedTuple):
    kind: str
    start: int
    end: int
    text: str

    def apply(self, source: str) -> str:
        return source[: self.start] + self.text + source[self.end :]

    def describe(self, source: str) -> str:
        number = source.count("\n", 0, self.start)
        line = self.apply(source).splitlines()[number].strip(" \\")
        return f"{number + 1}: {source[self.start : self.end]} became {self.text} in `{line}`"


def mutants_of(source: str) -> Iterator[Mutant]:
    code = UNTOUCHED.sub(lambda found: " " * len(found[0]), source)
    for found in re.finditer(r"(?<= )[-+*/%=!<>&|]{1,2}(?= )", code):
        for kind, table in (("operator", OPERATORS), ("bound", BOUNDS)):
            yield from (Mutant(kind, *found.span(), text) for text in table.get(found[0], []))
    for found in re.finditer(r"(?<![\w.])\d+(\.\d+)?(?![\w.])", code):
        text = repr(float(found[0]) * 1.01) if found[1] else str(int(found[0]) + 1)
        yield Mutant("constant", *found.span(), text)
    for found in re.finditer(r"(?<=\[)[^\[\]\n]*[a-z][^\[\]\n]*(?=\])", code):
        for text in (f"{found[0]} + 1", f"({found[0]}) / 2", "0"):
            yield Mutant("index", *found.span(), text)
