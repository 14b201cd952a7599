import calendar
import io

import numpy as np
import pandas as pd
import pytest

import tidytree as tt
from tidytree.core.dataframes.conversion import read_column
from tidytree.core.dataframes.data_quality import validate_text_columns

INTEGER_STRINGS = [str(x) for x in range(20)]


def create_frame(values):
    return pd.DataFrame({"x": np.resize(values, 200), "y": np.arange(200.0)})


@pytest.mark.parametrize(
    ("values", "example_pattern"),
    [
        ([*INTEGER_STRINGS, "?"], r"'\?'"),
        ([*INTEGER_STRINGS, "twenty"], "'twenty'"),
        (["1", "2", "3", "n/a"], "'n/a'"),
        ([f"{x},5" for x in INTEGER_STRINGS], "'0,5'"),
        ([f"${x}" for x in INTEGER_STRINGS], r"'\$0'"),
        ([f"\N{MINUS SIGN}{x}.5" for x in INTEGER_STRINGS], "'\N{MINUS SIGN}0.5'"),
        ([*INTEGER_STRINGS, *(f"({x})" for x in INTEGER_STRINGS)], r"'\(0\)'"),
        ([*INTEGER_STRINGS, *(f"{x}-" for x in INTEGER_STRINGS)], "'0-'"),
        ([*INTEGER_STRINGS, *(f"<{x}" for x in INTEGER_STRINGS)], "'<0'"),
        ([f"{x} 000,50 €" for x in INTEGER_STRINGS], "'0 000,50 €'"),
        ([f"{x}.5 kg" for x in range(30)], r"'\d+.5 kg'"),
        ([f"{x} {unit}" for x in range(15) for unit in ("g", "oz")], r"'\d+ g' and '\d+ oz'"),
        ([f"{x}h {x + 7}m" for x in range(30)], r"'\d+h \d+m'"),
        ([f"{x} m²" for x in range(30)], r"'\d+ m²'"),
        ([f"{x}.5{unit}" for x in range(15) for unit in "KM"], r"'\d+.5K'"),
        ([f"{x}.5 L/100km" for x in range(30)], r"'\d+.5 L/100km'"),
        ([f"{x} %" for x in range(12)], "'0 %'"),
        ([f"{x * 37} zł" for x in range(30)], r"'\d+ zł'"),
        ([f"CHF {x * 45}" for x in range(30)], r"'CHF \d+'"),
        ([f"Rs. {x * 377:,}" for x in range(30)], "'Rs. "),
        ([f"RM{x * 3}.99" for x in range(30)], "'RM"),
        ([f"US${x}" for x in range(30)], r"'US\$0'"),
        ([f"(₩{x * 999:,})" for x in range(30)], r"'\(₩0\)'"),
        ([f"{x}.250,75" for x in range(1, 30)], "'1.250,75'"),
        ([*map(str, range(30)), "Call us", "Sold", "TBD", "On request", "-"], "'-', 'Call us'"),
        (["$9.99", "$19.99", "$1,200.00"], r"'\$1,200.00'"),
        (["1", "2", "3", "#DIV/0!"], "'#DIV/0!'"),
    ],
)
def test_fit_rejects_numbers_stored_as_text(values, example_pattern):
    with pytest.raises(tt.TidytreeError, match=f"stored as text.*'x' has {example_pattern}"):
        tt.rpart("y ~ x", create_frame(values))
    with pytest.raises(tt.TidytreeError, match="stored as text"):
        tt.recipe("y ~ x", create_frame(values)).step_dummy("x").prep()
    assert tt.rpart("y ~ x", create_frame(values).astype({"x": "category"})).frame["n"][0] == 200


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "values",
    [
        INTEGER_STRINGS,
        ["1", "2", "3", "4+"],
        ["1.5", "2.5"],
        list("abc?"),
        [f"{x} years" for x in range(12)],
        [f"{x}-{x + 4}" for x in range(0, 100, 5)],
        [f"A{x}" for x in range(50)],
        *(
            [template.format(x) for x in range(1, 41)]
            for template in ["Q{}", "Zone {}", "Lot {}", "{}th", "{}th floor", "{:03}", "ID-{}0"]
        ),
        [f"Store {x * 35}" for x in range(40)],
        [f"AB{x * 37}" for x in range(40)],
        [*(f"{x * 37:05}" for x in range(40)), "unknown"],
        [*map(str, range(15)), "15+"],
        [f"{x}{seat}" for x in range(1, 20) for seat in "ABCD"],
        [f"${x}-${x + 9}" for x in range(0, 300, 10)],
        [f"{x} to {x + 4} years" for x in range(0, 120, 5)],
        [f"{x:02}:00-{x + 1:02}:00" for x in range(23)],
        [f"E{x}.9" for x in range(10, 50)],
        [f"10.0.1.{x}" for x in range(40)],
        [f"{x}.jpg" for x in range(40)],
        [f"Age {x}" for x in range(20, 90, 5)],
        [f"{x} kg - {x + 4} kg" for x in range(0, 120, 5)],
        ["1st class", "2nd class", "3rd class"],
        ["36 months", "48 months", "60 months"],
        calendar.month_name[1:],
        calendar.day_abbr[:],
        ["A", "A+", "A-", "C", "C#", "C++"],
    ],
)
def test_fit_accepts_labels_that_contain_digits(values):
    assert tt.rpart("y ~ x", create_frame(values)).frame["n"][0] == 200


def test_predict_warning_names_level_variants():
    tree = tt.rpart("y ~ x", create_frame(["New York", "Oslo"]))
    with pytest.warns(
        tt.TidytreeWarning, match="case or spaces distinguish 'new york ' from 'New York'"
    ):
        tree.predict(pd.DataFrame({"x": ["new york "]}))


@pytest.mark.parametrize("step", ["other", "novel", "unknown", "integer"])
def test_level_step_rejects_numbers_stored_as_text(step):
    recipe = tt.recipe("y ~ x", create_frame([*INTEGER_STRINGS, "?"]))
    with pytest.raises(tt.TidytreeError, match=f"step_{step}.. found numbers stored as text"):
        getattr(recipe, f"step_{step}")("x").prep()


def test_fit_rejects_outcome_of_numbers_stored_as_text():
    with pytest.raises(tt.TidytreeError, match=r"stored as text.*'x' has"):
        tt.rpart("x ~ y", create_frame([f"{x},5" for x in INTEGER_STRINGS]))


@pytest.mark.parametrize(
    "date_format",
    [
        *("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d.%m.%y", "%Y%m%d", "%Y年%m月%d日"),
        *("%d %b %Y", "%d-%b-%y", "%A, %B %dth, %Y", "%d de marzo de %Y", "%d%b%Y"),
        *("%Y-%m", "%m/%Y", "%b-%y", "%B %Y", "%d %B", "%H:%M", "%I:%M:%S %p"),
        *("%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%d %H:%M%:z", "%a %b %d %H:%M:%S %Z %Y"),
    ],
)
def test_fit_rejects_dates_stored_as_text(date_format):
    dates = pd.date_range("2014-01-01", periods=40, freq="53477min", tz="America/Denver")
    with pytest.raises(tt.TidytreeError, match=r"(?s)dates stored as text.*'x' has.*'category'"):
        tt.rpart("y ~ x", create_frame(dates.strftime(date_format)))


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([f"SKU {x * 37}" for x in range(30)], "numbers"),
        *(
            ([template.format(x * 37) for x in range(30)], "numbers")
            for template in ["Price: {}", "about {} miles", "approx. {}0", "{} Main St"]
        ),
        ([f"{year}M{x:02}" for year in (2019, 2020) for x in range(1, 13)], "dates"),
        (["5%", "10%", "20%"], "numbers"),
        ([*map(str, range(1, 23)), "X", "Y"], "numbers"),
        ([f"{x * 7} kg" for x in range(15)], "numbers"),
        (["2020-01-05", "2020-06-05", "2021-01-05"], "dates"),
        ([f"{year} Q{x}" for year in range(2015, 2020) for x in range(1, 5)], "dates"),
        ([f"{year}-{year - 1999:02}" for year in range(2000, 2012)], "dates"),
    ],
)
def test_fit_warns_when_text_is_ambiguous(values, kind):
    with pytest.warns(tt.TidytreeWarning, match=f"either labels or {kind}.*'x' has"):
        tt.rpart("y ~ x", create_frame(values))


@pytest.mark.filterwarnings("error")
def test_text_validation_samples_high_cardinality_column():
    def validate_values(values):
        validate_text_columns({"x": read_column(pd.Series(values), "x", "f()")}, "f()")

    validate_values([f"Lot {x}" for x in range(2000)])
    with pytest.raises(tt.TidytreeError, match="'x' has '1500x'"):
        validate_values([*map(str, range(2000)), "1500x"])


def test_fit_limits_class_count():
    data = pd.DataFrame({"x": np.arange(5001.0), "y": np.arange(5001)})
    with pytest.raises(tt.TidytreeError, match="up to 5,000 classes, but 'y' has 5,001"):
        tt.svm_rbf("classification").fit("y ~ x", data)


@pytest.mark.parametrize("label", [np.inf, 2**60 + 1])
def test_fit_rejects_class_label_that_is_not_an_exact_integer(label):
    with pytest.raises(tt.TidytreeError, match=r"infinite or above 2\*\*53"):
        tt.decision_tree("classification").fit("x ~ y", create_frame([0, label]))


@pytest.mark.parametrize("formula", ["y ~ x", "x ~ y"])
@pytest.mark.parametrize(
    "variant", ["café ", "CAFÉ", "café.", "cafe\u0301", "café\x1f", "\uff43afé", "\ufeffcafé"]
)
def test_fit_warns_once_of_label_variants(formula, variant):
    data = create_frame(np.array(["café", "bar", variant], dtype=object))
    with pytest.warns(tt.TidytreeWarning, match="or encoding: 'x' has") as records:
        tt.rpart(formula, data)
    assert len(records) == 1


def test_fit_warns_of_unnamed_index_column():
    data = pd.read_csv(io.StringIO(create_frame(list("ab")).to_csv()))
    with pytest.warns(tt.TidytreeWarning, match="(?s)'Unnamed: 0'.*index_col=0"):
        tt.rpart("y ~ .", data)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("x;z;y\n1;2;3", "sep=';'"),
        ("x\tz\ty\n1\t2\t3", r"sep='\\t'"),
        ("Sales,,\nx,z,y\n1,2,3", "skiprows="),
        ("x, z, y\n1, 2, 3", "str.strip"),
    ],
)
def test_missing_column_error_has_hint_when_header_is_misparsed(text, hint):
    data = pd.read_csv(io.StringIO(text))
    for function in (tt.rpart, tt.recipe):
        with pytest.raises(tt.TidytreeError, match=hint):
            function("y ~ .", data)
