from tidytree.core.rcompat.number_formatting import format_numbers


def test_format_numbers_matches_r():
    assert format_numbers([1, 10.5]) == [" 1.0", "10.5"]
    assert format_numbers([1e-10, 123456.0]) == ["1.00000e-10", "1.23456e+05"]
