"""Removing the comments from Stan code."""

import re

# One pattern, so that a delimiter inside a string literal or another comment starts nothing.
_TOKEN = re.compile(r'(?P<string>"[^"\n]*")|(?P<block>/\*.*?\*/)| *//[^\n]*', re.DOTALL)


def strip_comments(code: str, *, keep_block_comments: bool = False) -> str:
    """Remove each // comment with the spaces before it, and by default each /* */ comment."""
    return _TOKEN.sub(r"\g<string>\g<block>" if keep_block_comments else r"\g<string>", code)
