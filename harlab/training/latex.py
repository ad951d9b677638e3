"""Tables of plain text as LaTeX."""

import re
import unicodedata
from collections.abc import Sequence

_COMMANDS = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    # After the end of a row, LaTeX would take these as arguments.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
}
# What pdfLaTeX sets without a package: most Latin letters, dashes, quotes and the ellipsis.
_PDFLATEX_KNOWS = re.compile(
    r"(?![«»ÐÞðþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲų])[ -\u017e\u2013\u2014\u2018\u2019\u201c\u201d\u2026]"
)
BEGINNING = r"\begin{table}% needs \usepackage{booktabs}"
_DEFINITIONS = (
    r"\providecommand{\resizebox}[3]{#3}% with graphicx, a wide table shrinks to fit",
    r"\providecommand{\unicodechar}[2]{\ifdefined\Umathcode#1\else[U+#2]\fi}% for pdfLaTeX",
)


def escape(text: str) -> str:
    """One line that LaTeX sets as it is.

    A character that pdfLaTeX lacks shows there as its code point; XeLaTeX and LuaLaTeX set it.
    """
    line = " ".join(unicodedata.normalize("NFC", text).split())
    escaped = "".join(map(_escape_character, filter(str.isprintable, line)))
    escaped = re.sub(r"(?<![^ (])-(?=\d)", "$-$", escaped)  # a minus sign
    return re.sub(r"([-'])(?=\1)", r"\1{}", escaped)  # or a pair would become a dash or a quote


def _escape_character(character: str) -> str:
    if character in _COMMANDS:
        return _COMMANDS[character]
    if _PDFLATEX_KNOWS.match(character):
        return character
    return rf"\unicodechar{{{character}}}{{{ord(character):04X}}}"


def table(
    caption: str, cells: Sequence[Sequence[str]], text_columns: int, notes: Sequence[str] = ()
) -> str:
    """A booktabs float. `cells` begin with the header; the first `text_columns` are set left."""
    header, *rows = (" & ".join(map(escape, row)) + r" \\" for row in cells)
    alignment = "l" * text_columns + "r" * (len(cells[0]) - text_columns)
    lines = [
        BEGINNING,
        *_DEFINITIONS,
        r"\centering",
        rf"\caption{{{escape(caption)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}}",
        *(rf"\par\smallskip{{\footnotesize\raggedright {escape(note)}\par}}" for note in notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
