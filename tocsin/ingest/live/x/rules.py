"""Terms as X's queries, for the stream's rules and for search alike."""

from tocsin.ingest.live.tags import tag_of
from tocsin.ingest.terms import Term, Terms

MAX_QUERY_LENGTH = 512
"""Search's limit. A rule may be twice as long."""


def queries_of(terms: Terms) -> list[str]:
    """Return few queries that together ask for every wanted term.

    Exclusions save money, so they go in too, as far as they leave half of each query free.
    Whatever X then sends is filtered again here.
    """
    wanted = sorted({_operand(term) for term in terms.terms if not term.excludes})
    exclusions = ""
    for operand in sorted({_operand(term) for term in terms.terms if term.excludes}):
        if len(f"{exclusions} -{operand}") <= MAX_QUERY_LENGTH // 2:
            exclusions += f" -{operand}"
    groups: list[str] = []
    for operand in wanted:
        if groups and len(f"({groups[-1]} OR {operand}){exclusions}") <= MAX_QUERY_LENGTH:
            groups[-1] += f" OR {operand}"
        else:
            groups.append(operand)
    return [f"({group}){exclusions}" for group in groups]


def _operand(term: Term) -> str:
    """Quote a term, so that nothing in it is read as an operator."""
    if term.name.startswith("#"):
        return f"#{tag_of(term)}"
    return '"{}"'.format(" ".join(term.written.replace('"', " ").replace("\\", " ").split()))
