"""Each kind of local teacher, against transformers' own loss for one option at a time."""

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

import semiprior as sp
from semiprior.teacher.local import Chat, EncoderDecoder, Entailment, local_model
from semiprior.teacher.questions import Option, Question

QUESTION = Question(
    "i want pho", "dish", tuple(map(Option, ["pizza", "pad thai", "pho tonight in kew"]))
)
SIZES = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
}


def saved(folder, bert, kind, **settings):
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(bert, model_max_length=500)
    if kind is transformers.LlamaForCausalLM:
        tokenizer.eos_token, tokenizer.chat_template = "[SEP]", "{{ messages[0].content }} [CLS]"
    tokenizer.model_input_names = ["input_ids", "attention_mask"]
    kind(kind.config_class(vocab_size=len(tokenizer), **settings)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return local_model(str(folder), "cpu")


def test_a_chat_model(tmp_path, bert):
    teacher = saved(tmp_path, bert, transformers.LlamaForCausalLM, initializer_range=0.3, **SIZES)
    encode, scores = teacher.tokenizer.encode, []
    prompt = encode(QUESTION.messages[0]["content"] + " [CLS]", add_special_tokens=False)
    for option in QUESTION.options:
        reply = encode(option.name + " [SEP]", add_special_tokens=False)
        labels = torch.tensor([[-100] * len(prompt) + reply])
        scores.append(
            -len(reply) * teacher.model(torch.tensor([prompt + reply]), labels=labels).loss
        )
    assert isinstance(teacher, Chat)
    torch.testing.assert_close(teacher.scores(QUESTION), torch.stack(scores))


def test_an_encoder_decoder(tmp_path, bert):
    sizes = {
        "d_model": 16,
        "d_ff": 16,
        "num_layers": 1,
        "num_heads": 1,
        "decoder_start_token_id": 0,
    }
    teacher = saved(tmp_path, bert, transformers.T5ForConditionalGeneration, **sizes)
    prompt = f"i want pho\n\nWhat is the dish of this text?\nOPTIONS:{QUESTION.listing}"
    tokens, scores = teacher.tokenizer(prompt, return_tensors="pt"), []
    for option in QUESTION.options:
        labels = teacher.tokenizer(option.name, return_tensors="pt").input_ids
        scores.append(-labels.numel() * teacher.model(**tokens, labels=labels).loss)
    assert isinstance(teacher, EncoderDecoder)
    torch.testing.assert_close(teacher.scores(QUESTION), torch.stack(scores))


def test_an_entailment_model(tmp_path, bert):
    names = {
        "id2label": {0: "ENTAILMENT", 1: "neutral", 2: "contradiction"},
        "initializer_range": 0.5,
    }
    teacher = saved(tmp_path, bert, transformers.BertForSequenceClassification, **SIZES, **names)
    pairs = [("i want pho", f"This example is about {each}.") for each in QUESTION.options]
    logits = [teacher.model(**teacher.tokenizer(*x, return_tensors="pt")).logits for x in pairs]
    assert isinstance(teacher, Entailment)
    torch.testing.assert_close(
        teacher.scores(QUESTION).sigmoid(), torch.cat(logits).softmax(1)[:, 0]
    )


def test_of_many_classes_a_local_teacher_is_offered_the_nearest(tmp_path, bert, monkeypatch):
    saved(tmp_path, bert, transformers.LlamaForCausalLM, **SIZES)
    names = [f"{a}{b}zz" for a in "abcdefghijk" for b in "abcdefg"]
    texts, offered = pd.DataFrame({"text": [f"{x} {at % 5}" for at, x in enumerate(names * 3)]}), []

    def scores(_, question):
        offered.append(len(question.options))
        return torch.tensor([9.0 * (each.name in question.row) for each in question.options])

    monkeypatch.setattr(Chat, "scores", scores)
    rules = sp.Rules.parse(f"label y in {{{', '.join(names)}}}\ninput text text")
    model = sp.SemiSupervisedClassifier(rules, text_model="none", teacher=tmp_path, steps=100).fit(
        texts
    )
    assert set(offered) == {8} and np.mean(model.predict(texts) == names * 3) > 0.95


def test_a_plain_encoder_is_no_teacher(bert):
    with pytest.raises(sp.SemipriorError, match="cannot be a teacher"):
        local_model(bert, "cpu")
