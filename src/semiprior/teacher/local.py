"""Teachers that run here, through transformers. Each scores the options, and writes no text."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from semiprior.errors import SemipriorError, needs_extra
from semiprior.features.backbones import loaded, loading
from semiprior.teacher.questions import Question

_MOST_ROW_TOKENS = 300


@dataclass(frozen=True)
class LocalModel(ABC):
    """A model and its tokenizer. It reads one row at a time, so that no row can sway another."""

    model: Any
    tokenizer: Any

    @torch.no_grad()
    def answer(self, question: Question) -> np.ndarray:
        tokens = self.tokenizer.encode(question.row, add_special_tokens=False, verbose=False)
        if len(tokens) > _MOST_ROW_TOKENS:
            question = replace(question, row=self.tokenizer.decode(tokens[:_MOST_ROW_TOKENS]))
        if question.is_multiple:
            return np.array([self.answer(question.whether(x))[0] for x in question.options])
        return self.scores(question).float().softmax(0).numpy(force=True)

    @abstractmethod
    def scores(self, question: Question) -> Tensor:
        """A logit for each option."""

    def _tokens(self, *texts: list[str], **options: Any) -> Any:
        found = self.tokenizer(*texts, padding=True, return_tensors="pt", **options)
        return found.to(self.model.device)


class Entailment(LocalModel):
    """Zero-shot classification by textual entailment (Yin et al., 2019)."""

    def scores(self, question: Question) -> Tensor:
        claims = [f"This example is about {option}." for option in question.options]
        pairs = self._tokens([question.row] * len(claims), claims, truncation="only_first")
        logits, entailed = self.model(**pairs).logits, _entailment_output(self.model.config)
        return logits.log_softmax(1)[:, entailed].exp().logit(1e-6)


class EncoderDecoder(LocalModel):
    """The likelihood of each option's name, under a prompt as Flan's are (Chung et al., 2022)."""

    def scores(self, question: Question) -> Tensor:
        ask = f"What is the {question.subject} of this text?\nOPTIONS:{question.listing}"
        prompt = self._tokens([f"{question.row}\n\n{ask}"], verbose=False)
        names = self._tokens([option.name for option in question.options])
        states = self.model.get_encoder()(**prompt).last_hidden_state
        shared = (states.expand(len(question.options), -1, -1),)
        logits = self.model(encoder_outputs=shared, labels=names.input_ids, use_cache=False).logits
        return _log_likelihood(logits, names)


class Chat(LocalModel):
    """The likelihood of each option's name as the whole reply."""

    def scores(self, question: Question) -> Tensor:
        tokenizer, count = self.tokenizer, len(question.options)
        text = tokenizer.apply_chat_template(
            question.messages, add_generation_prompt=True, tokenize=False, enable_thinking=False
        )
        read = self.model(**self._tokens([text], add_special_tokens=False), use_cache=True)
        replies = [option.name + tokenizer.eos_token for option in question.options]
        names = self._tokens(replies, add_special_tokens=False, padding_side="right")
        read.cache.batch_repeat_interleave(count)
        later = self.model(names.input_ids, cache=read.cache).logits
        logits = torch.cat([read.logits[:, -1:].expand(count, -1, -1), later[:, :-1]], 1)
        return _log_likelihood(logits, names)


def local_model(name: str, device: str) -> LocalModel:
    with needs_extra("teacher", "A teacher"):
        import transformers

    with loading(name, "--teacher"):
        config = loaded(name, transformers.AutoConfig.from_pretrained, trust_remote_code=False)
        tokenizer = loaded(
            name, transformers.AutoTokenizer.from_pretrained, trust_remote_code=False
        )
        kind: type[LocalModel]
        loader: Any
        if _entailment_output(config) is not None:
            kind, loader = Entailment, transformers.AutoModelForSequenceClassification
        elif config.is_encoder_decoder:
            kind, loader = EncoderDecoder, transformers.AutoModelForSeq2SeqLM
        elif tokenizer.chat_template:
            kind, loader = Chat, transformers.AutoModelForCausalLM
        else:
            raise SemipriorError(
                f"`{name}` cannot be a teacher. That takes an entailment model, an encoder-decoder "
                "such as google/flan-t5-base, or a chat model."
            )
        # Few processors are quick at half precision.
        dtype = torch.float32 if torch.device(device).type == "cpu" else "auto"
        verbosity = transformers.logging.get_verbosity()
        transformers.logging.set_verbosity_error()  # its advice is for the model's makers
        try:
            model = loaded(name, loader.from_pretrained, trust_remote_code=False, dtype=dtype)
        finally:
            transformers.logging.set_verbosity(verbosity)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return kind(model.to(device).eval(), tokenizer)


def _entailment_output(config: Any) -> int | None:
    outputs = (config.id2label or {}).items()
    return next((at for at, name in outputs if name.casefold().startswith("entail")), None)


def _log_likelihood(logits: Tensor, names: Any) -> Tensor:
    by_token = logits.float().log_softmax(-1).gather(2, names.input_ids.unsqueeze(2)).squeeze(2)
    return (by_token * names.attention_mask).sum(1)
