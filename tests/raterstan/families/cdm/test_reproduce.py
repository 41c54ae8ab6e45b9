"""The comparison with the paper's Study II follows from the computed ceilings."""

from raterstan.reproduce.cdm import describe_independent_ceilings


def test_comparison_with_the_paper_depends_on_the_ceilings():
    note = describe_independent_ceilings({3: 61.0, 6: 80.0})
    assert "61.12% exceeds" in note
    assert "79.12% does not exceed" in note
    note = describe_independent_ceilings({3: 62.0, 6: 79.0})
    assert "61.12% does not exceed" in note
    assert "79.12% exceeds" in note
