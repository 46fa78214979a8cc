"""Finds the parameters through which a kernel never writes, from its PTX."""

from __future__ import annotations

import re
from collections import defaultdict

# These put their result in their first operand, and have no other effect. So an address can pass through them.
_COMPUTING = frozenset(("add", "and", "cvt", "cvta", "mad", "mov", "or", "selp", "sub"))
_ONLY_READING = frozenset(("ld", "ldu", "prefetch", "setp"))
_NAME = r"[%$A-Za-z_][\w$]*"
# Braces, labels, a guard, the opcode and the operands.
_INSTRUCTION = re.compile(rf"(?:[\s{{}}]|{_NAME}\s*:)*(?:@!?{_NAME}\s+)?(\S*)(.*)", re.DOTALL)
# Comments, and the directive that ends with its line and not with a semicolon.
_NOT_CODE = re.compile(r"//.*|/\*(?s:.*?)\*/|^\s*\.loc\s.*", re.MULTILINE)


def _body(text: str) -> str:
    """Return what lies between the first opening brace and its partner."""
    depth = 0
    for brace in re.finditer("[{}]", text):
        depth += 1 if brace.group() == "{" else -1
        if depth == 0:
            return text[text.index("{") + 1 : brace.start()]
    raise ValueError("the kernel's PTX has no body")


def read_only_parameters(text: str, entry: str) -> tuple[int, ...]:
    """Return the parameters whose values reach only loads and comparisons, whatever the order of the instructions.

    A value that is stored, passed to a function or given to any other instruction may be the address of a write.
    """
    heading = re.search(rf"\.entry\s+{re.escape(entry)}\s*\(([^)]*)\)", text)
    if heading is None:
        return ()
    sources: dict[str, list[str]] = defaultdict(list)  # by register: the names that it is computed from
    escaping: list[str] = []
    for statement in _body(_NOT_CODE.sub("", text[heading.end() :])).split(";"):
        instruction = _INSTRUCTION.match(statement)
        opcode, operands = instruction.groups() if instruction else ("", statement)
        names = re.findall(_NAME, operands)
        operation = opcode.partition(".")[0]
        if operation in _COMPUTING or opcode.startswith("ld.param"):
            if re.match(rf"\s*{_NAME}\s*,", operands):
                sources[names[0]] += names[1:]
            else:  # the result is split among several registers
                escaping += names
        elif operation not in _ONLY_READING:
            escaping += names
    escaped = set()
    while escaping:
        escaped.add(name := escaping.pop())
        escaping += sources.pop(name, ())
    parameters = re.findall(rf"{re.escape(entry)}_param_\d+", heading.group(1))
    return tuple(index for index, name in enumerate(parameters) if name not in escaped)
