"""Run as a module, this is the command with those limits."""

from dataclasses import replace

from semiprior.cli.app import main
from semiprior.data import block_store, read, shards, subsample
from semiprior.learners import defaults
from semiprior.learners.boosting import StreamedBoosting
from semiprior.learners.streamed import StreamedNetwork


def shrink(put):
    limits = replace(subsample.LIMITS, labelled=100, unlabelled=50, held_cells=1000)
    put(shards, "LIMITS", limits)
    put(read, "LIMITS", limits)
    put(block_store, "_MOST_ROWS", 2500)
    put(subsample, "_OF_A_VALUE", 10)
    put(subsample, "_OF_A_COMBINATION", 5)
    put(defaults, "StreamedBoosting", lambda: StreamedBoosting(rounds=30, learning_rate=0.4))
    put(defaults, "StreamedNetwork", lambda: StreamedNetwork(hidden=(16,), epochs=2))
    put(defaults.Trees, "_count", lambda *_: 5)


if __name__ == "__main__":
    shrink(setattr)
    main()
