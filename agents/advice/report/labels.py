"""Users' names, made fit to show."""


def shortened(text: str, longest: int) -> str:
    """On one line, with nothing in it that a terminal would obey."""
    text = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    return text if len(text) <= longest else text[: longest - 1] + "…"
