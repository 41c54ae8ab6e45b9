"""Comparison of fresh output with output that is committed in vignettes/."""

import difflib
import math
import re

# Digits within a label, such as r01 or 2P-FCRM, are text.
NUMBER = r"(?<![\w.])-?\d+(?:,\d{3})*(?:\.(?P<decimals>\d+))?(?:e[-+]?\d+)?(?!\w)"
TOKEN = re.compile(rf"(?P<number>{NUMBER})|\w+|[^\s|-]")  # without a table's padding and rules
ELAPSED_TIME = re.compile(r"\bin\s+[\d.,]+\s+s\b")


def find_differences(committed, fresh, abs_tol=0.0, rel_tol=0.0):
    """Return a message for each changed number, and one for any change in the surrounding text.

    Elapsed times and whitespace are ignored. A decimal may always differ by 1 in its last digit,
    since rounding can differ between machines.
    """
    committed, fresh = (ELAPSED_TIME.sub("", text) for text in [committed, fresh])
    old_tokens, new_tokens = (list(TOKEN.finditer(text)) for text in [committed, fresh])
    old_words, new_words = (
        ["<number>" if token["number"] else token[0] for token in tokens]
        for tokens in [old_tokens, new_tokens]
    )
    # Aligning the words first means that reworded text does not hide a changed number elsewhere.
    blocks = difflib.SequenceMatcher(None, old_words, new_words, False).get_matching_blocks()
    pairs = [(old_tokens[i + k], new_tokens[j + k]) for i, j, size in blocks for k in range(size)]
    messages, lines = [], committed.split("\n")
    for old, new in pairs:
        if old["number"] and not _is_close(old, new, abs_tol, rel_tol):
            line = lines[committed.count("\n", 0, old.start())]
            messages.append(f"NUMBER: {old[0]} is committed; got {new[0]}, in: {line}")
    if old_words != new_words:
        diff = difflib.unified_diff(
            lines, fresh.split("\n"), "committed", "fresh", n=0, lineterm=""
        )
        messages.append("\n".join(["TEXT:", *diff]))
    return messages


def _is_close(old, new, abs_tol, rel_tol):
    last_digit = 10.0 ** -len(old["decimals"]) if old["decimals"] else 0
    values = (float(token[0].replace(",", "")) for token in [old, new])
    return math.isclose(*values, abs_tol=max(abs_tol, last_digit) + 1e-9, rel_tol=rel_tol)
