"""Race `Chain` against pytorch-crf, with learnt transitions, once their answers are shown equal.

python benchmarks/chain.py [--threads N]
"""

import argparse

import torch
from tasks import print_table
from timing import race
from torchcrf import CRF

import semiprior as sp

# Tags, batch, length, whether the lengths are mixed, and the emissions' deviation.
CASES = [
    (17, 32, 32, False, 1),
    (17, 32, 128, False, 1),
    (17, 32, 32, True, 1),
    (17, 32, 128, True, 1),
    (17, 1, 32, False, 1),
    (5, 32, 32, False, 1),
    (73, 32, 32, False, 1),
    (17, 32, 128, False, 1000),
]


class Contest:
    """The same scores for both, each in the layout that suits it: pytorch-crf's is length first."""

    def __init__(self, count, batch, length, is_mixed, deviation, dtype=torch.float32):
        torch.manual_seed(0)
        self.crf, self.chain = CRF(count).to(dtype), sp.Chain(count).to(dtype)
        for parameter in self.crf.parameters():
            torch.nn.init.normal_(parameter)
        self.chain.load_state_dict(self.crf.state_dict(), strict=False)
        emissions = deviation * torch.randn(batch, length, count, dtype=dtype)
        self.tags = torch.randint(count, (batch, length))
        self.lengths = torch.full((batch,), length)
        if is_mixed:
            self.lengths[1:] = torch.randint(1, length + 1, (batch - 1,))
        self.mask = torch.arange(length).unsqueeze(1) < self.lengths
        self.their_tags = self.tags.T.contiguous()
        self.theirs = emissions.transpose(0, 1).clone(memory_format=torch.contiguous_format)
        self.ours = emissions.requires_grad_()
        self.theirs.requires_grad_()

    def our_step(self):
        loss = -self.chain.posterior(self.ours, self.lengths).log_prob(self.tags).sum()
        loss.backward()
        return loss

    def their_step(self):
        loss = -self.crf(self.theirs, self.their_tags, self.mask)
        loss.backward()
        return loss

    @torch.no_grad()
    def our_mode(self):
        return self.chain.posterior(self.ours, self.lengths).mode.tolist()

    @torch.no_grad()
    def their_mode(self):
        return self.crf.decode(self.theirs, self.mask)


def check_answers(length):
    """In float64, on mixed lengths: the loss, every gradient, and the modes."""
    contest = Contest(17, 32, length, True, 3, torch.float64)
    pairs = [(contest.our_step(), contest.their_step())]
    pairs.append((contest.ours.grad, contest.theirs.grad.transpose(0, 1)))
    for name, parameter in contest.chain.named_parameters():
        pairs.append((parameter.grad, contest.crf.get_parameter(name).grad))
    gap = max((ours - theirs).abs().max().item() for ours, theirs in pairs)
    assert gap < 1e-8
    assert contest.chain.decode(contest.our_mode()) == contest.their_mode()
    print(f"Lengths to {length}: equal modes; the loss and gradients differ by at most {gap:.0e}.")


def timed(case):
    contest = Contest(*case)
    calls = [contest.our_step, contest.their_step, contest.our_mode, contest.their_mode]
    for call in calls:
        call()
    seconds = race(*calls, rounds=9, round_seconds=0.1)
    count, batch, length, is_mixed, deviation = case
    row = [str(count), str(batch), f"1 to {length}" if is_mixed else str(length), str(deviation)]
    for ours, theirs in (seconds[:2], seconds[2:]):
        row += [f"{1e3 * ours:.3f}", f"{1e3 * theirs:.2f}", f"{theirs / ours:.1f}×"]
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    torch.set_num_threads(parser.parse_args().threads)
    for length in (128, 1000):
        check_answers(length)
    header = ["Tags", "Batch", "Length", "Deviation", "Step, ms", "pytorch-crf", "Lead"]
    print_table([*header, "Mode, ms", "pytorch-crf", "Lead"], [timed(case) for case in CASES])
