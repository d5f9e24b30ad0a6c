"""The inputs for columns of text and of pictures: as vectors and terms, or as they are."""

import json
from pathlib import Path

import numpy as np

from semiprior.errors import SemipriorError
from semiprior.export.languages import are_foreign
from semiprior.export.normalisation import normalised
from semiprior.export.strings import trimmed
from semiprior.export.terms import terms_in
from semiprior.features import backbones
from semiprior.features.embeddings import UNREADABLE_LENGTH, Embedded, Pretrained
from semiprior.features.text_models import LANGUAGES, parts_of
from semiprior.features.transformer_graph import WORDS, vectors_of
from semiprior.features.words import Bag, Vocabulary
from semiprior.onnx_graph import DOUBLE, FLOAT, INT64, STRING, Node, OnnxGraph


class VectorInputs:
    """The caller embeds each text or picture, and finds each text's terms."""

    def __init__(self, g: OnnxGraph) -> None:
        self.g = g
        self._texts: dict[tuple[str, bool], Node] = {}

    def vectors(self, feature: Embedded) -> Node:
        """Of any length, or NaN for an empty cell."""
        return self.g("Cast", self.g.input(feature.name, FLOAT, feature.width), to=DOUBLE)

    def terms(self, feature: Bag | Vocabulary) -> Node:
        return self.g.input(feature.name, STRING, None, part="terms")

    def text(self, column: str, *, folds: bool = False) -> Node:
        """As `cells.text_of` gives it, or with `folds` in the form that rules test."""
        if (column, folds) not in self._texts:
            as_read = normalised(self.g, self._written(column), folds=folds)
            self._texts[column, folds] = trimmed(self.g, as_read)
        return self._texts[column, folds]

    def are_unreadable(self, feature: Embedded) -> Node | None:
        """Shaped (rows, 1). `text_vectors` marks such a text by a very short vector."""
        if [*feature.languages] != LANGUAGES.get(feature.model):
            return None
        squares = self.g("ReduceSumSquare", self.vectors(feature), [1])
        return self.g("Less", squares, 2 * UNREADABLE_LENGTH**2)

    def advice(self, embedded: list[Embedded]) -> list[str]:
        """Sentences on how to feed these inputs."""
        said = []
        for each in (each for each in embedded if each.medium == "text"):
            more = "" if each.quantised else ", quantised=False"
            call = f'semiprior.text_vectors(texts, "{each.model}"{more})'
            said.append(f"Give `{each.name}` as `{call}`.")
        if names := self._listed("terms"):
            said.append(f"Give a text's words as {names}: see `semiprior.text_terms`.")
        if names := self._listed("text"):
            said.append(f"The rules test text. Give it as it was written, in {names}.")
        if any(each.quantised or (each.medium == "image" and not each.crops) for each in embedded):
            said.append("To serve without semiprior or PyTorch, export --with-encoder.")
        return said

    def _written(self, column: str) -> Node:
        return self.g.input(column, STRING, part="text")

    def _listed(self, part: str) -> str:
        return ", ".join(f"`{name}`" for name in self.g.inputs_for(part))


class RawInputs(VectorInputs):
    """The graph holds the pretrained models. It takes texts with their tokens, and pixels."""

    def __init__(self, g: OnnxGraph, prose: list[str]) -> None:
        super().__init__(g)
        self._prose = prose

    def vectors(self, feature: Embedded) -> Node:
        g, model = self.g, feature.pretrained.at_a_revision("cpu")
        if feature.crops or (feature.medium == "text" and not feature.quantised):
            raise _cannot_hold(feature.name)
        feature.check_model()
        if feature.medium == "image":
            from semiprior.export.pictures import picture_vectors

            return picture_vectors(g, feature.name, model)
        parts = (self._text_vectors(feature.name, part) for part in model.parts)
        is_empty = g("Unsqueeze", g("Equal", self.text(feature.name), np.array("", object)), [1])
        return g("Where", is_empty, np.nan, g("Concat", *parts, axis=1))

    def terms(self, feature: Bag | Vocabulary) -> Node:
        if not feature.segments:
            raise _cannot_hold(feature.name)
        return terms_in(self.g, self.text(feature.name))

    def are_unreadable(self, feature: Embedded) -> Node | None:
        if not feature.languages:
            return None
        found = are_foreign(self.g, self.text(feature.name), feature.languages)
        return self.g("Unsqueeze", found, [1])

    def advice(self, embedded: list[Embedded]) -> list[str]:
        said = [f"Give `{name}` as it was written." for name in self._prose]
        if names := ", ".join(f"`{name}`" for name in self.g.metadata if name in self.g.inputs):
            said.append(f"Make {names} by the tokenizer that the metadata has under that name.")
        pictures = (each.name for each in embedded if each.medium == "image")
        return said + [f"Give `{name}` as uint8 (rows, height, width, 3)." for name in pictures]

    def _written(self, column: str) -> Node:
        return self.g.input(column, STRING) if column in self._prose else super()._written(column)

    def _text_vectors(self, column: str, model: Pretrained) -> Node:
        """As `QuantisedEncoder` computes them."""
        files = backbones.transformer_files(backbones.pinned(model.name, model.revision))
        (tokenizer, frame), weights = files.tokenizer("".join(model.prompts)), files.weights()
        (padding, width), room = weights[WORDS].shape, files.most_tokens - len(frame)
        opening, closing = np.split(np.array(frame, np.int64), [-1])
        tokenizer.enable_padding(pad_id=padding)

        def of_text(g: OnnxGraph, row: Node) -> Node:
            ids = g("Compress", row, g("Less", row, padding))
            length = g("Shape", ids)
            count = g("Max", g("Div", g("Add", length, room - 1), room), 1)

            def of_piece(g: OnnxGraph, at: Node) -> Node:
                ends = (g("Div", g("Mul", length, each), count) for each in (at, g("Add", at, 1)))
                framed = g("Concat", opening, g("Slice", ids, *ends), closing, axis=0)
                vector = vectors_of(g, files, weights, g("Unsqueeze", framed, [0]))
                return g("Mul", g("Squeeze", vector, [0]), g("Cast", g("Shape", framed), to=DOUBLE))

            pieces = g.loop(g("Squeeze", count), of_piece, DOUBLE, width)
            total = g("ReduceSum", pieces, [0], keepdims=0)
            return g("Div", total, g("Sqrt", g("ReduceSumSquare", total)))

        return self.g.for_each(self._tokens(column, tokenizer.to_str()), of_text, DOUBLE, width)

    def _tokens(self, column: str, tokenizer: str) -> Node:
        """Joined models share the input if they share their tokenizer."""
        part, number = "tokens", 1
        while self.g.metadata.setdefault(f"{column} {part}", tokenizer) != tokenizer:
            part = f"tokens {(number := number + 1)}"
        return self.g.input(column, INT64, None, part=part)


def described(embedded: list[Embedded]) -> str:
    """Each column's pretrained models, in JSON. A folder's path stays private."""
    found = {}
    for each in embedded:
        names = (Path(x).name if Path(x).is_absolute() else x for x in parts_of(each.model))
        pairs = zip(names, each.pretrained.parts, strict=True)
        found[each.name] = [
            {"model": name, "revision": x.revision, "prompt": x.prompts[0], "int8": x.quantised}
            for name, x in pairs
        ]
    return json.dumps(found)


def _cannot_hold(column: str) -> SemipriorError:
    return SemipriorError(
        f"the graph cannot hold the encoder of `{column}`. That takes a fit by this release; and "
        "for text, one on the CPU with a model that was quantised, as the default ones are. Fit "
        "again, or leave out --with-encoder."
    )
