"""Many fits side by side, kept on disk so that a long benchmark can go on after a stop."""

from joblib import Memory, Parallel, delayed, parallel_config


def add_run_options(parser):
    parser.add_argument("--jobs", type=int, default=2, help="processes, of one thread each")
    parser.add_argument("--keep", help="a folder for finished runs, to go on after a stop")


def run_all(function, data, runs, options):
    """`function(data, *run)`, by run."""
    kept = Memory(options.keep, verbose=0).cache(function)
    with parallel_config("loky", n_jobs=options.jobs, inner_max_num_threads=1):
        results = Parallel()(delayed(kept)(data, *run) for run in runs)
    return dict(zip(runs, results, strict=True))
