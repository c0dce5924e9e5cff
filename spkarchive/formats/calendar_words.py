"""Days of the week and months, in full or abbreviated, in the languages that schedules may use."""

import re
from collections.abc import Collection
from typing import NamedTuple

from spkarchive.core.words import terms


class Language(NamedTuple):
    """Words are as `terms` gives them."""

    days: str
    months: str
    ranges: str
    """What stands between the first and the last of a range of days."""
    fillers: str
    """Words such as `and`, `every` and `from`."""
    daily: tuple[str, ...]


LANGUAGES = (
    Language(
        "monday tuesday wednesday thursday friday saturday sunday",
        "january february march april may june july august september october november december",
        "to through thru",
        "and every from",
        ("daily", "every day"),
    ),
    Language(
        "montag dienstag mittwoch donnerstag freitag samstag sonntag",
        "januar februar marz april mai juni juli august september oktober november dezember",
        "bis",
        "und jeden von",
        ("taglich",),
    ),
    Language(
        "lundi mardi mercredi jeudi vendredi samedi dimanche",
        "janvier fevrier mars avril mai juin juillet aout septembre octobre novembre decembre",
        "a au",
        "et du le",
        ("tous les jours", "quotidien"),
    ),
    Language(
        "lunes martes miercoles jueves viernes sabado domingo",
        "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
        "a",
        "y de los",
        ("diario", "todos los dias"),
    ),
    Language(
        "lunedi martedi mercoledi giovedi venerdi sabato domenica",
        "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre "
        "dicembre",
        "a al",
        "e da dal",
        ("tutti i giorni",),
    ),
    Language(
        "maandag dinsdag woensdag donderdag vrijdag zaterdag zondag",
        "januari februari maart april mei juni juli augustus september oktober november december",
        "tot tm",
        "en elke van",
        ("dagelijks",),
    ),
)
_GROUPS = {"weekday": range(5), "weeknight": range(5), "weekend": (5, 6), "week end": (5, 6)}
_DASH = re.compile(r"[-\u2013\u2014]|\bt/m\b")


def _numbers(word: str, names: str) -> list[int]:
    """Of the `names` that start with the word."""
    return [number for number, name in enumerate(names.split()) if name.startswith(word)]


def weekdays_in(text: str, language: Language) -> list[int]:
    """From `Tuesdays`, `Mon-Fri`, `Sat & Sun` or `daily`, with 0 for Monday; else empty."""
    if (plain := " ".join(terms(text))) in language.daily:
        return list(range(7))
    if group := _GROUPS.get(plain.removesuffix("s")):
        return list(group)
    ranges, days, in_range = language.ranges.split(), list[int](), False
    for word in terms(_DASH.sub(f" {ranges[0]} ", text)):
        if word in ranges and days:
            in_range = True
        elif word not in language.fillers.split():
            if len(found := _numbers(word.removesuffix("s"), language.days)) != 1:
                return []
            first = days[-1] if in_range else found[0]
            days += [(first + n) % 7 for n in range((found[0] - first) % 7 + 1)]
            in_range = False
    return [] if in_range else sorted(set(days))


def language_of(texts: Collection[str]) -> Language:
    """That in which most texts are days: `Di` is Tuesday beside `Mo`, and Sunday beside `Lu`."""
    return max(LANGUAGES, key=lambda one: sum(bool(weekdays_in(text, one)) for text in texts))


def is_weekday(word: str) -> bool:
    return any(_numbers(word, language.days) for language in LANGUAGES)


def month_number(word: str) -> int | None:
    """1 for January. None unless all languages that have the word agree."""
    found = {number for language in LANGUAGES for number in _numbers(word, language.months)}
    return found.pop() + 1 if len(found) == 1 and len(word) >= 3 else None
