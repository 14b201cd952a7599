import pytest

import tidytree as tt


def test_value_seq_error_names_its_argument_when_n_is_invalid():
    with pytest.raises(tt.TidytreeError, match=r"value_seq\(\) needs n to be"):
        tt.min_n().value_seq(0)


@pytest.mark.parametrize("name", ["sample_prop", "svm_margin", "degree_int", "spline_degree"])
def test_range_error_names_function_when_parameter_has_another_name(name):
    with pytest.raises(tt.TidytreeError, match=rf"^{name}\(\) needs range"):
        getattr(tt, name)((2, 1))
