"""Formatting of lists, counts and p-values in messages."""

from collections.abc import Iterable


def format_list(items: Iterable[object], max_count: int = 8) -> str:
    """Join `items` with commas, truncated to `max_count` and the number of the rest."""
    names = [str(item) for item in items]
    suffix = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + suffix


def format_count(count: int, singular: str, plural: str | None = None) -> str:
    """Return "1 person" or "1,200 persons". Phrases such as "person has" need their `plural`."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def format_p_value(p: float, minimum: float = 0.001) -> str:
    """Return "p = 0.043", or "p < 0.001" below `minimum`, the smallest value that is resolved."""
    return f"p < {minimum:.2g}" if p < minimum else f"p = {p:.3f}"


def format_series(words: Iterable[object]) -> str:
    """Return "a", "a and b" or "a, b and c"."""
    *others, last = map(str, words)
    return f"{', '.join(others)} and {last}" if others else last
