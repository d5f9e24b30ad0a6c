"""`semiprior inspect`."""

import json
from dataclasses import asdict

from semiprior.cli import options
from semiprior.errors import counted, shortened, some_of


def inspect(model: options.Model, as_json: options.AsJson = False) -> None:
    """List what a model file holds, before you pass it on."""
    from semiprior.io.hashing import FEWEST_ROWS
    from semiprior.persist.contents import contents_of

    found = contents_of(model)
    if as_json:
        print(json.dumps(asdict(found), indent=2))
        return
    print(f"{model}: a {found.kind}, in format version {found.format_version}.")
    if found.holds_rows:
        print(
            f"It holds {counted(found.training_rows, 'training row')}, which can be read back with "
            "their labels. Treat it like the table itself, or fit it again."
        )
    else:
        print("It holds no training row.")
    if found.values and not found.hashes_rare_values:
        print("It spells out words and values that as few as two rows share. Fit it again.")
    elif any(each.hashed for each in found.values):
        print(f"Words and values that under {FEWEST_ROWS} distinct rows share are hashed.")
    print()
    if found.columns:
        print(f"Columns, by their titles, means and spreads: {some_of(found.columns)}")
    for name, values in list(found.labels.items())[:10]:
        print(f"Label `{name}`: {some_of(values)}")
    if found.rules:
        print(f"Rules, in full: {counted(len(found.rules.splitlines()), 'line')}")
    print(f"Models: {some_of(found.members) or 'linear'}, in {counted(found.numbers, 'number')}")
    if found.centroids:
        print(f"Centroids of five rows each, and random points around them: {found.centroids:,}")
    if found.has_summary:
        print("For `drift`: counts, quantiles and cluster centres of the columns")
    if found.hashed_rows:
        rows = counted(found.hashed_rows, "labelled row")
        print(f"For `shares`: short hashes of {rows} with held-out predictions, and no labels")
    for each in found.values:
        shown = some_of([f"`{shortened(text, 30)}`" for text in each.readable], 5)
        examples = f" ({shown})" if shown else ""
        print(
            f"Of `{each.column}`: {len(each.readable):,} readable{examples}, {each.hashed:,} hashed"
        )
