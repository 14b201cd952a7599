"""Detection of file parsing errors: numbers or dates as text, label variants, invalid headers."""

import re
import unicodedata
from collections.abc import Collection, Hashable, Iterable, Mapping
from functools import lru_cache

from tidytree.core.columns import Column
from tidytree.core.dataframes.text_dates import detect_dates
from tidytree.core.dataframes.text_evidence import sample_texts
from tidytree.core.dataframes.text_numbers import detect_numbers
from tidytree.core.errors import TidytreeValueError, emit_warning, format_list

# The kind of problem, and whether it is certain.
type _TextProblem = tuple[str, bool]

# Whitespace, control and zero-width characters, and a final period after a letter.
_IGNORED_CHARACTER_PATTERN = re.compile(r"[\s\x00-\x1f\u200b\ufeff]+|(?<=[^\W\d])\.\s*$")

_UNNAMED_PREFIX = "Unnamed: "
_MAX_CACHED_LEVELS = 1000
# A file that was read with the wrong separator has very few columns.
_MAX_UNSPLIT_COLUMNS = 3

_CATEGORY_HINT = "If they are categories, declare that with .astype('category')."
_CONVERSION_HINTS = frozendict(
    numbers="Read the file with na_values=, decimal= or thousands=, or remove the other characters "
    "with .str.replace() and use pd.to_numeric().",
    dates="Convert them with pd.to_datetime(), passing format= or dayfirst= if the day is first.",
)


def validate_text_columns(columns: Mapping[str, Column], caller: str) -> None:
    """Raise if `columns` has numbers or dates as text. Warn if it may, and of label variants.

    Categorical columns are not checked, because the user declared their levels.
    """
    examples_by_problem: dict[_TextProblem, list[str]] = {}
    for name, column in columns.items():
        levels = column.type.levels
        if levels and isinstance(levels[0], str) and not column.type.is_categorical:
            is_cacheable = len(levels) <= _MAX_CACHED_LEVELS
            if diagnosis := (_diagnose_levels_cached if is_cacheable else _diagnose_levels)(levels):
                problem, examples = diagnosis
                examples_by_problem.setdefault(problem, []).append(f"{name!r} has {examples}")
    details = {problem: "; ".join(texts[:20]) for problem, texts in examples_by_problem.items()}
    if errors := [
        f"{caller} found {kind} stored as text, and each value would be a category: "
        f"{details[kind, True]}.\n{hint} {_CATEGORY_HINT}"
        for kind, hint in _CONVERSION_HINTS.items()
        if (kind, True) in details
    ]:
        raise TidytreeValueError("\n".join(errors))
    for (kind, _), detail in details.items():
        if kind == "label_variants":
            emit_warning(
                f"{caller} counts labels as different that differ only in case, whitespace, a "
                f"final period or encoding: {detail}.\n"
                "Normalize them, for example with .str.strip().str.lower(). "
                "If they are distinct categories, declare that with .astype('category')."
            )
        else:
            emit_warning(
                f"{caller} found values that may be either labels or {kind} stored as text, and "
                f"treats each as a category: {detail}.\n{_CONVERSION_HINTS[kind]} "
                f"{_CATEGORY_HINT}"
            )


def warn_unnamed_columns(names: Iterable[str], caller: str) -> None:
    """Warn of predictor `names` that pandas generated, which usually belong to a saved index."""
    if unnamed_columns := [name for name in names if name.startswith(_UNNAMED_PREFIX)]:
        emit_warning(
            f"{caller} trains on {format_list(unnamed_columns, max_items=5)}, which is pandas' "
            "name for a column without a header. "
            "Saved row numbers leak the outcome of sorted data.\n"
            "Read the file with index_col=0, or drop or rename the column."
        )


def format_header_hint(names: Collection[str]) -> str:
    """Return a hint if the column `names` indicate wrong file reading options, else ``""``."""
    if len(names) <= _MAX_UNSPLIT_COLUMNS:
        for separator in ";\t|,":
            if any(name.count(separator) > 1 for name in names):
                return f" The header was not split: read the file with sep={separator!r}."
    if 2 * sum(name.startswith(_UNNAMED_PREFIX) for name in names) >= max(len(names), 1):
        return " Most columns have no name: if a title precedes the header, pass skiprows=."
    if any(name != name.strip() for name in names):
        return " Some names have surrounding whitespace: use data.rename(columns=str.strip)."
    return ""


def format_level_hint(unseen_levels: Iterable[Hashable], trained_levels: Iterable[Hashable]) -> str:
    """Return a hint if some `unseen_levels` are variants of `trained_levels`, else ``""``."""
    trained_by_key = {_normalize_label(level): level for level in trained_levels}
    pairs = [
        f"{level!r} from {trained_by_key[key]!r}"
        for level in unseen_levels
        if (key := _normalize_label(level)) in trained_by_key
    ]
    return f" (only case or spaces distinguish {', '.join(pairs[:5])})" if pairs else ""


def _diagnose_levels(levels: tuple[Hashable, ...]) -> tuple[_TextProblem, str] | None:
    """Return the problem of a text column with `levels` and formatted examples, or None."""
    texts = list(map(str, levels))
    sample = sample_texts(texts)
    if any(map(str.isdigit, "".join(sample))):
        if evidence := detect_dates(sample):
            return ("dates", evidence.is_certain), format_list(evidence.examples)
        if evidence := detect_numbers(sample, len(sample) / len(texts)):
            return ("numbers", evidence.is_certain), format_list(evidence.examples)
    first_variants: dict[str, str] = {}
    for text in texts:
        if (variant := first_variants.setdefault(_normalize_label(text), text)) != text:
            # Canonically equivalent strings are rendered identically, so show their code points.
            if unicodedata.normalize("NFC", variant) == unicodedata.normalize("NFC", text):
                return ("label_variants", False), f"{variant!a} and {text!a}"
            return ("label_variants", False), format_list([variant, text])
    return None


_diagnose_levels_cached = lru_cache(maxsize=1024)(_diagnose_levels)


def _normalize_label(level: Hashable) -> str:
    """Return a key that is equal for variants of `level` in case, whitespace and encoding."""
    return _IGNORED_CHARACTER_PATTERN.sub("", unicodedata.normalize("NFKC", str(level))).casefold()
