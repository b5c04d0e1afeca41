"""The benchmark's measures of quality, and the one path to each label that some systems need."""

from collections.abc import Sequence

Parents = dict[str, str]


def parents_of(edges: Sequence[tuple[str, str]]) -> Parents:
    """Each node's parent: the first listed, where it has several."""
    return {child: parent for parent, child in reversed(edges)}


def path_to(node: str, parents: Parents) -> list[str]:
    """The nodes from the top level down to `node`. The empty label has an empty path."""
    path = []
    while node:
        path.append(node)
        node = parents.get(node, "")
    return path[::-1]


def quality(
    true: Sequence[str], predicted: Sequence[str], edges: Sequence[tuple[str, str]]
) -> dict[str, float]:
    """Accuracy and macro-F1 in percent, and the tree error. The empty label is no answer."""
    import taxokit  # here, for workers import this module: it would add to a peer's peak memory

    answers = [label or None for label in predicted]
    found = taxokit.metrics.evaluate(true, answers, edges)
    scales = {"accuracy": 100, "macro_f1": 100, "tree_error": 1}
    return {name: scale * found[name] for name, scale in scales.items()}


def precisions(true: Sequence[list[str]], ranked: Sequence[list[str]]) -> dict[str, float]:
    """P@1, P@3 and P@5 in percent."""
    import taxokit

    return {f"p{k}": 100 * taxokit.metrics.precision_at_k(true, ranked, k) for k in (1, 3, 5)}
