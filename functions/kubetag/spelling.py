"""What someone may have meant by a name that is not known."""

from collections.abc import Iterable
from difflib import get_close_matches


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """In any letter case: the most alike, or else the first that contains the word."""
    by_lower, word = {each.lower(): each for each in known}, word.lower()
    close = get_close_matches(word, by_lower, 1, cutoff) or [each for each in by_lower if word and word in each]
    return by_lower[close[0]] if close else None


def suggestion(word: str, valid: Iterable[object]) -> str:
    """For a keyword: the nearest, and all of them if they are few."""
    words = [str(choice).lower() if isinstance(choice, bool) else str(choice) for choice in valid]
    if len(words) > 10:
        return f"did you mean {nearest(word, words, 0)!r}?"
    # A far-fetched guess could steer someone who typed `off` to `fix`.
    best, choices = nearest(word, words, 0.5), f"valid: {', '.join(words)}"
    return f"did you mean {best!r}? ({choices})" if best else choices
