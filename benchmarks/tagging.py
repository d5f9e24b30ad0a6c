"""Spans in restaurant queries from few tagged sentences, beside a CRF on the same vectors.

python benchmarks/tagging.py FOLDER_OF_TASKS [--set-aside] [--jobs 2] [--keep FOLDER]
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from runs import add_run_options, run_all
from tasks import SEEDS, print_table
from torch.nn.functional import normalize
from torch.nn.utils.rnn import pad_sequence
from torchcrf import CRF

import semiprior as sp
from semiprior.data.tagged.schemes import TagScheme
from semiprior.data.tagged.vectors import WordEmbedder
from semiprior.decisions.spans import Matches
from semiprior.features.text_models import SMALL_MODEL

COUNTS, SET_ASIDE = (100, 300), 1500
DECAYS = (1, 0.3, 0.1)


def tables(folder, count, seed, set_aside):
    """The training sentences, with the tags of only so many, and the test sentences."""
    train, test = (
        pd.read_parquet(folder / "restaurants" / f"{part}.parquet") for part in ("train", "test")
    )
    if set_aside:
        train = train.sample(frac=1, random_state=99, ignore_index=True)
        train, test = train[:-SET_ASIDE], train[-SET_ASIDE:]
    kept = np.random.RandomState(seed).permutation(len(train))[:count]
    return train.assign(tags=train.tags.where(train.index.isin(kept))), test


def ours(folder, count, seed, set_aside):
    train, test = tables(folder, count, seed, set_aside)
    alone = sp.SemiSupervisedTagger("supervised", random_state=seed).fit(train.words, train.tags)
    start = time.process_time()
    model = sp.SemiSupervisedTagger(random_state=seed).fit(train.words, train.tags)
    seconds = time.process_time() - start
    scores = [100 * each.score(test.words, test.tags) for each in (model, alone)]
    found = [*scores, 100 * model.verdict_.estimate, 100 * model.verdict_.estimate_error, seconds]
    print(count, seed, np.round(found, 1), model.verdict_.conclusion, file=sys.stderr)
    return found, model.verdict_.conclusion


def vectors_of(texts):
    """The tagger's two vectors for each word, side by side, and which places hold a word."""
    sentences = [text.split() for text in texts]
    flat = WordEmbedder(SMALL_MODEL)(sentences)[0].float()
    by_place = pad_sequence(flat.split([len(words) for words in sentences]))
    return by_place, by_place.any(-1).any(-1)


def peer(folder, count, seed, set_aside):
    """pytorch-crf on a linear layer, held to BIO and fitted by L-BFGS: a score for each decay."""
    train, test = tables(folder, count, seed, set_aside)
    train, scheme = train.dropna(), TagScheme("BIO")
    names = scheme.completed(" ".join(train.tags).split())
    tags = pad_sequence([torch.tensor([*map(names.index, each.split())]) for each in train.tags])
    (ours, mask), (theirs, test_mask) = vectors_of(train.words), vectors_of(test.words)
    ours, theirs = (normalize(x - ours[mask].mean(0), dim=-1).flatten(2) for x in (ours, theirs))
    scores = []
    for decay in DECAYS:
        linear, crf = fitted_crf(ours, tags, mask, names, decay)
        with torch.no_grad():
            found = [[names[tag] for tag in row] for row in crf.decode(linear(theirs), test_mask)]
        scores.append(100 * Matches.of(scheme, found, [*map(str.split, test.tags)]).scores().f1)
    print(count, seed, "peer", np.round(scores, 1), file=sys.stderr)
    return scores


def fitted_crf(vectors, tags, mask, names, decay):
    linear, crf = torch.nn.Linear(vectors.shape[2], len(names)), CRF(len(names))
    stray = [[then[0] == "I" and then[2:] != tag[2:] for then in names] for tag in names]
    stray, never = torch.tensor(stray), -100.0
    parameters = [*linear.parameters(), *crf.parameters()]
    with torch.no_grad():
        for parameter in parameters:
            parameter.zero_()
        crf.transitions[stray] = crf.start_transitions[stray[0]] = never
    optimiser = torch.optim.LBFGS(parameters, max_iter=80, line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        moves = [crf.transitions[~stray], crf.start_transitions[~stray[0]], crf.end_transitions]
        penalty = decay * linear.weight.square().sum() + torch.cat(moves).square().sum()
        total = penalty / 2 - crf(linear(vectors), tags, mask)
        total.backward()
        return total

    optimiser.step(loss)
    return linear, crf


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set-aside", action="store_true", help="score on training rows, to tune")
    add_run_options(parser)
    arguments = parser.parse_args()
    runs = [(count, seed, arguments.set_aside) for count in COUNTS for seed in SEEDS]
    results, theirs = (run_all(each, arguments.folder, runs, arguments) for each in (ours, peer))
    rows = []
    for count in COUNTS:
        own = [run for run in runs if run[0] == count]
        figures, verdicts = zip(*(results[run] for run in own), strict=True)
        score, alone, estimate, error, seconds = np.array(figures).T
        crf = np.mean([theirs[run] for run in own], axis=0).max()
        row = [count, f"{score.mean():.1f} ± {score.std(ddof=1):.1f}", f"{crf:.1f}"]
        row += [f"{score.mean() - crf:+.1f}", f"{alone.mean():.1f}"]
        row += [f"{estimate.mean():.1f} ± {error.mean():.1f}", ", ".join(verdicts)]
        rows.append([*row, f"{np.median(seconds):.0f}"])
    header = ["Tagged sentences", "`auto`", "pytorch-crf", "Lead", "`supervised`", "Estimate"]
    print_table([*header, "Verdicts", "Seconds"], rows)


if __name__ == "__main__":
    import tagging  # so that the processes and the kept runs know its functions by one name

    tagging.main()
