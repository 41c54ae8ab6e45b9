import pytest

from raterstan.backend.comments import strip_comments


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("a;  // b\nc;", "a;\nc;"),
        ("a; /* b\n*/c; /* d */", "a; c; "),
        ('print("a // b /* c */"); // d', 'print("a // b /* c */");'),
        ('// "a\nb; // c"', "\nb;"),
        ("/* a // b */c;", "c;"),
        ("// a /*\nb; // */", "\nb;"),
    ],
)
def test_only_comments_are_removed(code, expected):
    assert strip_comments(code) == expected


def test_block_comments_can_be_kept():
    assert strip_comments("/* a // b */ c; // d", keep_block_comments=True) == "/* a // b */ c;"
