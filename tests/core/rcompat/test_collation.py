from tidytree.core.rcompat.collation import get_collation_key


def test_get_collation_key_of_ascii_text_matches_general_path():
    text = "".join(map(chr, range(128)))
    # NFKD maps the full-width letter to "a", so only the last element of the keys differs.
    assert get_collation_key(text + "a")[:3] == get_collation_key(text + "\uff41")[:3]
