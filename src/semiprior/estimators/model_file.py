"""The model file's format, and the rules as it holds them."""

from dataclasses import asdict
from pathlib import Path

from semiprior.circuits.budget import Budget
from semiprior.logic.core.source import Source
from semiprior.rules import Rules
from semiprior.tensor_file import Description, Format

FORMAT = Format("semiprior", 1, noun="model", cure="Copy it afresh, or fit the model again.")


def describe_rules(rules: Rules) -> Description:
    source = asdict(rules.source) | {"name": Path(rules.source.name).name}
    return {"source": source, "budget": asdict(rules.budget)}


def restore_rules(description: Description) -> Rules:
    return Rules(Source(**description["source"]), budget=Budget(**description["budget"]))
