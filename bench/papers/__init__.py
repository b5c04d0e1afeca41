"""The experiments of the thesis and the talk, on other data than theirs."""
