"""The other methods of the thesis and the talk."""

from taxokit.learning import Reduction

NAMED: dict[str, Reduction] = {}
