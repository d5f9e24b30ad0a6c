"""What the page shows, as JSON."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from semiprior.io.cells import text_of
from semiprior.io.pictures import picture_at
from semiprior.io.provenance import row_name
from semiprior.labelling.choices import Labels
from semiprior.labelling.queue import Queue
from semiprior.labelling.trainer import Status
from semiprior.selection.nested import FEWEST_SCORED

_LONGEST_SIDE = 900


@dataclass(frozen=True)
class View:
    """`texts` and `pictures` are the columns that are shown as such."""

    queue: Queue
    texts: list[str]
    pictures: list[str]

    def question(self, labels: Labels) -> dict[str, Any] | None:
        """The row to answer, as far as these labels leave it open."""
        if (question := self.queue.question()) is None:
            return None
        pool, choices = self.queue.pool, self.queue.choices
        found, options = self.queue.options(labels)
        row = pool.features.iloc[question.row]
        cells = {name: text_of(cell) for name, cell in row.items() if pd.isna(cell) is not True}
        return {
            "key": pool.keys[question.row],
            "place": row_name(pool.features, question.row),
            "is_random": question.is_random,
            "texts": [[name, cells.pop(name, "")] for name in self.texts],
            "pictures": [
                [cells.pop(name), f"picture/{question.row}/{at}"]
                for at, name in enumerate(self.pictures)
                if name in cells
            ],
            "cells": [*cells.items()],
            "labels": found,
            "so_far": choices.in_words(found) if found else "",
            "options": [each._asdict() for each in options],
            "takes_new": [x for x in choices.values if choices.takes_new(x) and x not in found],
        }

    def progress(self) -> dict[str, Any]:
        answers = self.queue.file.answers()
        given = [each for each in answers if each.labels]
        last = answers[-1] if answers else None
        return {
            "labelled": len(given),
            "random": sum(each.is_random for each in given),
            "skipped_random": sum(each.is_random for each in answers if not each.labels),
            "last": last and {"key": last.key, "text": ", ".join(last.labels.values())},
        }

    def picture(self, row: int, column: int) -> bytes:
        """It is drawn anew, so a file that is no picture cannot be served."""
        from semiprior.features.pictures import as_jpeg

        picture = picture_at(self.queue.pool.features, self.pictures[column], row)
        return as_jpeg(picture, _LONGEST_SIDE, quality=92)


def of_model(status: Status) -> dict[str, Any]:
    found: dict[str, Any] = {
        "curve": status.curve,
        "advice": status.advice,
        "shares": status.shares,
    }
    if (verdict := status.verdict) is None:
        problem = f"No model yet: {status.problem}" if status.problem else "Reading the rows…"
        return found | {"score": "", "basis": problem, "notes": [], "has_model": False}
    notes = [*verdict.doubts, verdict.warning, verdict.of_rare_value, *status.warnings]
    found |= {"notes": [*filter(None, notes)], "has_model": True}
    if verdict.estimate is None or verdict.estimate_error is None:
        is_early = verdict.rows < FEWEST_SCORED and status.answers < 3 * FEWEST_SCORED
        soon = f"The score shows once {FEWEST_SCORED} random rows are labelled."
        return found | {"score": "", "basis": soon if is_early else f"No score: {verdict.reason}."}
    wording = verdict.wording
    return found | {
        "score": f"{wording.figure(verdict.estimate)} ± {wording.figure(verdict.estimate_error)}",
        "basis": f"Estimated {wording.title} and its error, on {verdict.rows:,} random rows.",
        "is_share": wording.is_share,
    }
