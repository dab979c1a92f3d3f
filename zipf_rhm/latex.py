"""Text that must stay text in a LaTeX document."""

REPLACEMENTS = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "|": r"\textbar{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
    }
)


def escape(text: str) -> str:
    """`text` with every character that LaTeX would interpret replaced by a command that prints it."""
    return text.translate(REPLACEMENTS)
