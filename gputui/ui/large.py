"""Figures five rows high, to be read across a room."""

from __future__ import annotations

HEIGHT = 5
_GLYPHS = {
    "0": "### #.# #.# #.# ###",
    "1": ".#. ##. .#. .#. ###",
    "2": "### ..# ### #.. ###",
    "3": "### ..# ### ..# ###",
    "4": "#.# #.# ### ..# ..#",
    "5": "### #.. ### ..# ###",
    "6": "### #.. ### #.# ###",
    "7": "### ..# ..# ..# ..#",
    "8": "### #.# ### #.# ###",
    "9": "### #.# ### ..# ###",
    ".": ". . . . #",
    "-": "... ... ### ... ...",
    "+": "... .#. ### .#. ...",
    "%": "#...# ...#. ..#.. .#... #...#",
    "d": "..# ..# ### #.# ###",
    "e": "### #.. ##. #.. ###",
    "h": "#.. #.. ### #.# #.#",
    "m": "..... ..... ##### #.#.# #.#.#",
    "s": "... .## #.. ..# ##.",
    "?": "### ..# .## ... .#.",
}


def large(text: str, thickness: int) -> list[str]:
    glyphs = [_GLYPHS.get(char, _GLYPHS["?"]).split() for char in text]
    ink = {ord("#"): "█" * thickness, ord("."): " " * thickness}
    return [".".join(glyph[row] for glyph in glyphs).translate(ink) for row in range(HEIGHT)]
