"""The model file: safetensors, with a JSON description of all that is no tensor."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from torch import Tensor, nn

from semiprior.attribution.importance import Importance
from semiprior.circuits.budget import Budget
from semiprior.data.labels import LabelForm
from semiprior.data.schema import Schema
from semiprior.decisions.conformal import DecisionRule
from semiprior.decisions.intervals import ConformalScores
from semiprior.drift.familiarity import Familiarity
from semiprior.drift.reliance import Reliance
from semiprior.drift.summary import Summary
from semiprior.errors import ModelFileError, TooHardError
from semiprior.features.categories import Category, LevelIndex
from semiprior.features.dates import DateTime
from semiprior.features.embeddings import Embedded
from semiprior.features.encoder import Encoder
from semiprior.features.identifiers import Identifier
from semiprior.features.numbers import Number
from semiprior.features.words import Bag, Vocabulary
from semiprior.files import StrPath
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.logic.core.source import Source
from semiprior.models.votes import VoteModel
from semiprior.persist.members import describe_members, restore_ensemble
from semiprior.persist.migrations.models import migrated_model
from semiprior.persist.serialisation import dumped, parsed
from semiprior.rules import Rules
from semiprior.selection.feedback import Feedback
from semiprior.selection.verdict import Verdict
from semiprior.shares.record import LabelRecord
from semiprior.tasks.fitted import FittedClassifier
from semiprior.tasks.fitted_regressor import FittedRegressor, TargetForm
from semiprior.tensor_file import Description, Format, read_tensors, write_tensors

if TYPE_CHECKING:
    from semiprior.tasks.fitted_tagger import FittedTagger

FORMAT = Format("semiprior", 3, noun="model", cure="Copy it afresh, or fit the model again.")

Tensors = dict[str, Tensor]
_SPREAD = "spread."

_FEATURES: dict[str, type] = {
    "Number": Number,
    "Moment": DateTime,
    "Category": Category,
    "Embedded": Embedded,
    "Bag": Bag,
    "Identifier": Identifier,
}


def write_model(path: StrPath, model: Any, parameters: dict[str, Any]) -> None:
    """Write a fitted model, with its estimator's plain arguments, whole or not at all."""
    own, tensors = _KINDS[model.kind][0](model)
    encoder, names = model.encoder, {kind: name for name, kind in _FEATURES.items()}
    description = {
        "kind": model.kind,
        "parameters": parameters,
        "verdict": model.verdict,
        "ignored": model.ignored,
        "summary": model.summary,
        "features": [(names[type(feature)], feature) for feature in encoder.features or []],
        "feature_count": encoder.count,
        "feature_names": encoder.names,
        "row_shape": encoder.row_shape,
        "vocabularies": encoder.vocabularies,
        "levels": encoder.levels,
        "is_concealed": encoder.is_concealed,
        "annotators": encoder.annotators,
    }
    write_tensors(path, FORMAT, dumped(description | own), tensors)


@torch_defaults()
def read_model(path: StrPath, network: nn.Module | None = None) -> tuple[Any, dict[str, Any]]:
    """The fitted model and its estimator's arguments. `network` is like the user's own."""
    version, description, tensors = read_tensors(path, FORMAT)
    try:
        stored = migrated_model(version, description)
        shared = {
            "verdict": parsed(stored["verdict"], Verdict),
            "ignored": stored["ignored"],
            "summary": parsed(stored.get("summary"), Summary | None),
        }
        return _KINDS[stored["kind"]][1](stored, tensors, network, shared), stored["parameters"]
    except (ModelFileError, TooHardError) as error:
        raise ModelFileError(f"{path}: {error}") from None
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        if network is not None:
            raise ModelFileError(f"{path}: the weights do not fit this network: {error}") from error
        raise FORMAT.damaged(path, error) from error


def _encoder(stored: Description, owner: str) -> Encoder:
    return Encoder(
        [parsed(fields, _FEATURES[name]) for name, fields in stored["features"]] or None,
        stored["feature_names"],
        stored["row_shape"],
        owner,
        parsed(stored["vocabularies"], tuple[Vocabulary, ...]),
        parsed(stored["levels"], tuple[LevelIndex, ...]),
        stored["is_concealed"],
        stored.get("annotators", {}),
    )


def _describe_classifier(model: FittedClassifier) -> tuple[Description, Tensors]:
    rules = model.schema.rules
    source = replace(rules.source, name=Path(rules.source.name).name)
    description = {
        "members": describe_members(model.network),
        "trust": model.network.votes,
        "confusions": model.confusions,
        "rules": {"source": source, "budget": rules.budget},
        "declares_values": model.schema.declares_values,
        "labels": model.schema.form,
        "deciding": model.decision_rule,
        "feedback": model.feedback,
        "familiarity": model.familiarity,
        "reliance": model.reliance,
        "record": model.record,
        "importances": model.importances,
    }
    return description, model.network.state_dict()


def _classifier(
    stored: Description, tensors: Tensors, own: nn.Module | None, shared: dict[str, Any]
) -> FittedClassifier:
    source, budget = stored["rules"]["source"], stored["rules"]["budget"]
    rules = Rules(parsed(source, Source), budget=parsed(budget, Budget))
    encoder, form = (
        _encoder(stored, "SemiSupervisedClassifier"),
        parsed(stored["labels"], LabelForm),
    )
    network = restore_ensemble(stored["members"], tensors, own)
    network.votes = parsed(stored.get("trust"), VoteModel | None)
    return FittedClassifier(
        schema=Schema(rules, stored["declares_values"], form, encoder),
        network=network,
        confusions=parsed(stored.get("confusions", {}), dict[str, np.ndarray]),
        feedback=parsed(stored.get("feedback"), Feedback | None),
        decision_rule=parsed(stored["deciding"], DecisionRule),
        familiarity=parsed(stored.get("familiarity"), Familiarity | None),
        reliance=parsed(stored.get("reliance", {}), Reliance),
        record=parsed(stored.get("record"), LabelRecord | None),
        importances=parsed(stored.get("importances", []), list[Importance]),
        **shared,
    )


def _describe_regressor(model: FittedRegressor) -> tuple[Description, Tensors]:
    description = {key: getattr(model, key) for key in ("targets", "conformal", "reliance")}
    description |= {"members": describe_members(model.network), "importances": model.importances}
    tensors = model.network.state_dict()
    if model.rules:
        name = Path(model.rules.source.name).name
        description["rules"] = {"source": replace(model.rules.source, name=name)}
    if model.spread:
        description["spread"] = describe_members(model.spread)
        tensors |= model.spread.state_dict(prefix=_SPREAD)
    return description, tensors


def _regressor(
    stored: Description, tensors: Tensors, own: nn.Module | None, shared: dict[str, Any]
) -> FittedRegressor:
    of_spread = {
        k.removeprefix(_SPREAD): tensors.pop(k) for k in [*tensors] if k.startswith(_SPREAD)
    }
    return FittedRegressor(
        encoder=_encoder(stored, "SemiSupervisedRegressor"),
        network=restore_ensemble(stored["members"], tensors, own),
        targets=parsed(stored["targets"], TargetForm),
        rules=Rules(parsed(stored["rules"]["source"], Source)) if "rules" in stored else None,
        spread=restore_ensemble(stored["spread"], of_spread, None) if of_spread else None,
        conformal=parsed(stored.get("conformal", {}), ConformalScores),
        reliance=parsed(stored.get("reliance", {}), Reliance),
        importances=parsed(stored.get("importances", []), list[Importance]),
        **shared,
    )


def _describe_tagger(tagger: "FittedTagger") -> tuple[Description, Tensors]:
    features = tagger.model.features
    description = {key: getattr(tagger, key) for key in ("form", "text_model", "probe", "revision")}
    tensors = {"centre": features.centre, "company": features.company} | tagger.model.state()
    return description | {"vocabulary": features.vocabulary}, tensors


def _tagger(
    stored: Description, tensors: Tensors, own: nn.Module | None, shared: dict[str, Any]
) -> "FittedTagger":
    # These load numba, which is slow, and which a classifier may not need.
    from semiprior.data.tagged.features import WordFeatures
    from semiprior.data.tagged.form import TagForm
    from semiprior.models.tagging import TagModel
    from semiprior.priors.chain import Chain
    from semiprior.tasks.fitted_tagger import FittedTagger

    if own is not None:
        raise ModelFileError("this is a tagger, which takes no `network`.")
    form = parsed(stored["form"], TagForm)
    features = WordFeatures(tensors["centre"], stored["vocabulary"], tensors["company"])
    return FittedTagger(
        form=form,
        model=TagModel.restored(features, Chain(form.tags, form.scheme.of_chain), tensors),
        text_model=stored["text_model"],
        probe=stored["probe"],
        revision=stored.get("revision", ""),
        encoder=_encoder(stored, "the tagger"),
        **shared,
    )


_KINDS: dict[str, tuple[Callable[..., tuple[Description, Tensors]], Callable[..., Any]]] = {
    "classifier": (_describe_classifier, _classifier),
    "regressor": (_describe_regressor, _regressor),
    "tagger": (_describe_tagger, _tagger),
}
