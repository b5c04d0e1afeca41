"""OBO and SKOS. Their libraries are handed the file's content, and never a path or an address."""

import re
from io import StringIO
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat

from taxokit.extras import need
from taxokit.files.outline import Options, Outline
from taxokit.files.source import MEAN_ID, Source, Spelling

RDF_SUFFIXES = (".ttl", ".nt", ".rdf", ".xml", ".owl", ".skos", ".jsonld")


def read_obo(source: Source, options: Options) -> Outline:
    """The terms that are not obsolete, joined by ``is_a``."""
    obonet = need("obonet", "ontologies")
    # obonet logs a warning without a header, and needs a blank line before each stanza.
    text = ("name: taxonomy\n" + source.text().lstrip()).replace("\n[", "\n\n[")
    text = re.sub(r"[^\S\n]{20,}", " ", text)  # its time grows with the square of such a run
    with source.parsing("OBO"):
        graph = obonet.read_obo(StringIO(text))
    edges = [(parent, child) for child, parent, kind in graph.edges(keys=True) if kind == "is_a"]
    return Outline(edges, dict(graph.nodes(data="name", default="")))


def read_skos(source: Source, options: Options) -> Outline:
    """The concepts by their URIs, joined by ``broader`` and ``narrower``."""
    rdflib = need("rdflib", "ontologies")
    if source.suffix == ".jsonld":
        raise source.error("JSON-LD can refer to other files. Convert it to Turtle or RDF/XML.")
    is_xml = source.suffix not in (".ttl", ".nt") and "xmlns" in source.head
    with source.parsing("RDF/XML" if is_xml else "Turtle"):
        graph, base = rdflib.Graph(), source.path.resolve().as_uri()
        if is_xml:
            graph.parse(data=_plain_xml(source), format="xml", publicID=base)
        else:
            _parse_turtle(source, graph, base)
    skos = rdflib.SKOS
    pairs = {(above, below) for below, above in graph.subject_objects(skos.broader)}
    pairs.update(graph.subject_objects(skos.narrower))
    concepts = {*graph.subjects(rdflib.RDF.type, skos.Concept), *(n for p in pairs for n in p)}
    if not concepts:
        raise source.error("It has no SKOS concepts.")

    def name(concept: Any) -> str:
        labels = graph.objects(concept, skos.prefLabel)
        return min(
            ((_rank(text, options.language), str(text)) for text in labels), default=(0, "")
        )[1]

    # A graph has no order, so sorting makes each node's first parent repeatable.
    edges = sorted((str(above), str(below)) for above, below in pairs)
    return Outline(edges, {str(concept): name(concept) for concept in sorted(concepts, key=str)})


def _parse_turtle(source: Source, graph: Any, base: str) -> None:
    """What ``graph.parse`` does, with a count of what the prefixes expand to."""
    turtle, spelling = need("rdflib.plugins.parsers.notation3", "ontologies"), Spelling(source)
    sink = turtle.RDFSink(graph)
    make = sink.newSymbol

    def counted(uri: str) -> Any:
        spelling.count(uri)
        return make(uri)

    sink.newSymbol = counted
    turtle.SinkParser(sink, baseURI=base, turtle=True).loadBuf(source.text())


def _plain_xml(source: Source) -> bytes:
    """Expand entities first: this refuses external or exploding ones at once, unlike rdflib."""

    def check(_: str, attributes: dict[str, str]) -> None:
        if any(len(text) > MEAN_ID for name, text in attributes.items() if name.startswith("xml")):
            raise source.error(f"A namespace or base is over {MEAN_ID:,} characters long.")

    # A parser that knows of namespaces would copy one into each name that uses it.
    content, parser = source.read(), expat.ParserCreate()
    parser.StartElementHandler = check
    parser.Parse(content, True)
    return ElementTree.tostring(ElementTree.fromstring(content), "utf-8")


def _rank(label: Any, language: str) -> int:
    tag = (getattr(label, "language", None) or "").lower()
    return [tag == language.lower(), tag.split("-")[0] == language.lower(), not tag, True].index(
        True
    )
