"""A fitted tagger, and its place in the model file."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from semiprior.data.tagged.features import WordFeatures
from semiprior.data.tagged.form import TagForm
from semiprior.data.tagged.schemes import Scheme
from semiprior.estimators.model_file import VERDICT, Record
from semiprior.models.tagging import TagModel
from semiprior.priors.chain import Chain
from semiprior.selection.verdict import Verdict
from semiprior.tensor_file import Description

_FORM = Record(
    TagForm,
    ("layout", "scheme", "tags", "text_name", "tags_name", "span_keys"),
    later=("span_keys",),
    parts={"scheme": Record(Scheme, ("name",))},
)
_MOVES = ("transitions", "start_transitions", "end_transitions")


@dataclass(frozen=True)
class FittedTagger:
    """`probe` is the start of the vector that the text model gave a fixed sentence."""

    form: TagForm
    model: TagModel
    verdict: Verdict
    text_model: str
    probe: Sequence[float]
    revision: str = ""

    def describe(self) -> tuple[Description, dict[str, Tensor]]:
        model, features = self.model, self.model.features
        description = {
            "form": _FORM.describe(self.form),
            "verdict": VERDICT.describe(self.verdict),
            "text_model": self.text_model,
            "probe": self.probe,
            "revision": self.revision,
            "vocabulary": features.vocabulary,
        }
        tensors = {"centre": features.centre, "company": features.company}
        tensors |= {"weights": model.weights, "bias": model.bias}
        return description, tensors | {name: getattr(model.chain, name) for name in _MOVES}

    @classmethod
    def restore(cls, description: Description, tensors: dict[str, Tensor]) -> "FittedTagger":
        form = _FORM.restore(description["form"])
        chain = Chain(form.tags, form.scheme.of_chain).requires_grad_(False)
        for name in _MOVES:
            getattr(chain, name).copy_(tensors[name])
        features = WordFeatures(tensors["centre"], description["vocabulary"], tensors["company"])
        return cls(
            form,
            TagModel(features, tensors["weights"], tensors["bias"], chain),
            VERDICT.restore(description["verdict"]),
            description["text_model"],
            description["probe"],
            description.get("revision", ""),
        )
