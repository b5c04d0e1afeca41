"""Shows how a model does on labelled rows, as one HTML page. See also :mod:`.notebook`."""

from taxokit.report.page import render

__all__ = ["render"]
