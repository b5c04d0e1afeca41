"""Trees, DAGs and sets of nodes, as flat arrays."""
