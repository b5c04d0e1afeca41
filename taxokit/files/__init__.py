"""Reads users' data and taxonomies from files."""

from taxokit.files.data import FORMATS, Data, DataFile, read_data
from taxokit.files.source import FileError
from taxokit.files.taxonomies import LAYOUTS, read_taxonomy

__all__ = ["FORMATS", "LAYOUTS", "Data", "DataFile", "FileError", "read_data", "read_taxonomy"]
