"""Which annotation is which show's."""

import pytest

from spkarchive.errors import UserError
from spkarchive.formats.pairing import match_ids, match_references


def test_a_whole_id_comes_before_a_bare_name():
    shows = {"a": "news", "b": "old/news", "c": "2024/talk", "d": "quiz"}
    assert match_references(shows, ["news", "talk"]) == {"a": "news", "c": "talk"}


def test_a_bare_name_that_two_shows_have_is_neither_s():
    shows = {"a": "mon/news", "b": "tue/news"}
    assert match_ids({key: (show,) for key, show in shows.items()}, ["news"]).ids == {}
    with pytest.raises(UserError, match="a and b both match the reference 'news'"):
        match_references(shows, ["news"])
    assert match_references(shows, ["news", "mon/news", "tue/news"]) == shows
