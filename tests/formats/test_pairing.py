"""Which annotation is which show's."""

import pytest

from spkarchive.errors import UserError
from spkarchive.formats.pairing import pair_shows


def test_a_whole_id_comes_before_a_flat_id_and_a_bare_name():
    shows = {"a": "news", "b": "old/news", "c": "2024/talk", "d": "quiz", "e": "mon/12.30"}
    pairing = pair_shows(shows, ["news", "talk", "mon__12_30", "12.30"], "refs")
    assert pairing.ids == {"a": "news", "c": "talk", "e": "mon__12_30"}
    assert (pairing.unannotated, pairing.unused) == (["old/news", "quiz"], ["12.30"])


def test_a_bare_name_that_two_shows_have_is_an_error():
    shows = {"a": "mon/news", "b": "tue/news"}
    with pytest.raises(UserError, match="refs: a and b both match 'news'"):
        pair_shows(shows, ["news"], "refs")
    assert pair_shows(shows, ["news", "mon/news", "tue/news"], "refs").ids == shows


def test_no_pair_at_all_is_an_error_that_shows_the_ids_of_both_sides():
    with pytest.raises(UserError, match=r"refs: no show id matches the audio.*talk.*news"):
        pair_shows({"a": "news"}, ["talk"], "refs")
    assert pair_shows({"a": "news"}, ["talk"], "refs", required=False).ids == {}
