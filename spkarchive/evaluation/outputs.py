"""The files of a campaign's folder: each system's turns, and the tables as CSV and LaTeX."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

from spkarchive.evaluation.corpus import Hypotheses
from spkarchive.exports.output_folder import OutputFolder
from spkarchive.formats.nist import format_rttm
from spkarchive.formats.paths import TakenIds, clean_id, unique_id
from spkarchive.formats.spreadsheets import csv_text
from spkarchive.locations import is_url
from spkarchive.storage.files import sizes_in
from spkarchive.tuning.shows import AnnotatedShow
from spkarchive.wording import FigureTable, printable

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # After `\\` they would be options.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
_SIGNED = re.compile(r"[-+](0|[1-9]\d*)\.\d+")


class CampaignFolder(OutputFolder):
    def __init__(self, location: str) -> None:
        super().__init__(location, overwrite=True)

    def write_turns(
        self,
        turns: Mapping[str, Mapping[str, Hypotheses]],
        sets: Mapping[str, list[AnnotatedShow]],
    ) -> None:
        """`turns` are by system and set."""
        systems, folders = _file_names(turns), _file_names(sets)
        self._replace(
            "turns",
            {
                f"{systems[system]}/{folders[name]}/{show.id}": {".rttm": format_rttm(show.id, own)}
                for system, by_set in turns.items()
                for name, found in by_set.items()
                for show, own in zip(sets[name], found, strict=True)
            },
        )

    def write_tables(self, tables: list[FigureTable]) -> None:
        names = _file_names((t.title for t in tables), lambda t: re.sub(r"\W+", "-", t).lower())
        self._replace(
            "tables",
            {names[t.title]: {".csv": csv_table(t), ".tex": latex_table(t)} for t in tables},
        )

    def _replace(self, folder: str, files: Mapping[str, Mapping[str, str]]) -> None:
        """Of the folder's other files, remove those that a campaign wrote and nobody changed."""
        for stem, texts in files.items():
            self.write(f"{folder}/{stem}", {s: text.encode() for s, text in texts.items()})
        current = {stem + suffix for stem, texts in files.items() for suffix in texts}
        for name in sizes_in(f"{self.location}/{folder}").keys() - current:
            self.discard(f"{folder}/{name}")
            for parent in () if is_url(self.location) else Path(name).parents[:-1]:
                with suppress(OSError):  # It holds other files.
                    Path(self.location, folder, parent).rmdir()


def csv_table(table: FigureTable) -> str:
    """Signed figures are given as numbers, so that they are not taken for formulas."""
    rows = ([Decimal(c) if _SIGNED.fullmatch(c) else c for c in row] for row in table.rows)
    return csv_text(table.headings, rows)


def latex_table(table: FigureTable) -> str:
    """A float that needs no package."""

    def line(cells: Iterable[str]) -> str:
        return " & ".join(map(_escaped, cells)) + r" \\"

    caption = re.sub(r"^Table \d\. ", "", table.title)
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{_escaped(f'{caption}. {table.note}'.strip())}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(table.headings) - 1)}}}",
            *(r"\hline", line(table.headings), r"\hline", *map(line, table.rows), r"\hline"),
            r"\end{tabular}",
            "\\end{table}\n",
        ]
    )


def _escaped(text: str) -> str:
    return printable(text).translate(_LATEX)


def _file_names(names: Iterable[str], spell: Callable[[str], str] = str) -> dict[str, str]:
    taken, found = TakenIds(), {}
    for name in names:
        found[name] = unique_id(clean_id(spell(name).replace("/", "_")), taken)
        taken.add(found[name])
    return found
