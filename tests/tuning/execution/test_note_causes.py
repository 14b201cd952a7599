"""Merging of notes that differ only in their counts."""

from tidytree.tuning.execution.note_causes import get_cause, merge_messages


def test_merge_messages_reports_range_of_each_count():
    messages = [
        f"dropped {count} of 'x 1', and kept 7." for count in ("30 rows", "1 row", "1,200 rows")
    ]
    assert len(set(map(get_cause, messages))) == 1
    assert merge_messages(messages) == "dropped 1 to 1,200 rows of 'x 1', and kept 7."
    assert merge_messages(messages[:1]) == messages[0]


def test_get_cause_distinguishes_quoted_numbers():
    assert get_cause("'g' has '3' in 1 row") != get_cause("'g' has '5' in 1 row")
