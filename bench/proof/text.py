"""An instruction as nvdisasm prints it, taken apart."""

import re
from dataclasses import dataclass

from proof.table import FILES

REGISTER = re.compile(r"(?<![\w.])(U?[RP])(\d+)\b")


def registers(text: str) -> list[int]:
    return [FILES[file] + int(number) for file, number in REGISTER.findall(text)]


@dataclass
class Text:
    whole: str
    guard: str
    name: str
    modifiers: list[str]
    operands: list[str]

    @staticmethod
    def parse(whole: str) -> "Text":
        words = whole.replace(".reuse", "").replace(" ,", ", ").split()
        guard = words.pop(0) if words[0].startswith("@") else ""
        name, *modifiers = words[0].split(".")
        return Text(whole, guard, name, modifiers, [word.rstrip(",") for word in words[1:]])

    def has(self, *modifiers: str) -> bool:
        return any(modifier in self.modifiers for modifier in modifiers)
