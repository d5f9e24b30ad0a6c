"""`semiprior label`."""

import hashlib
import itertools
import shlex
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from semiprior.cli import options
from semiprior.cli.fit_options import FitOptions
from semiprior.cli.options import with_options
from semiprior.errors import SemipriorError, counted, needs_extra
from semiprior.files import cache_folder
from semiprior.io.locations import Location


@with_options
def label(
    chosen: FitOptions,
    table: Location,
    labels_to: Annotated[
        Path, typer.Option(metavar="FILE.csv", help="Where answers go. It may hold earlier ones.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Where the page saves, if not beside them.")
    ] = None,
    report: options.Report = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="By default, any free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
) -> None:
    """Label rows on a local page, while a model learns from them and picks the next."""
    out = out or _free_name(labels_to)
    _check(chosen, table, {"--labels-to": labels_to, "--out": out, "--report": report})
    with needs_extra("label", "`semiprior label`"):
        import filelock

        from semiprior.labelling.server import HOST, Server
    from semiprior.labelling.background import Background
    from semiprior.labelling.setup import labelling_loop
    from semiprior.labelling.view import View

    name = hashlib.sha256(bytes(labels_to.resolve())).hexdigest()
    try:
        held = filelock.FileLock(cache_folder() / "locks" / name).acquire(blocking=False)
    except filelock.Timeout:
        raise SemipriorError(f"{labels_to}: another `semiprior label` is writing to it.") from None
    with held, socket.create_server((HOST, port)) as listener:
        estimator, source = chosen.classifier(table, "auto", to_label=True)
        for flag, path in [("--labels-to", labels_to), ("--out", out)]:
            options.check_not_attached(path, source.rules, flag)
        queue, trainer = labelling_loop(estimator, source, labels_to)
        texts = [*source.roles.text, *(source.rules.knowledge.texts if source.rules else ())]
        view = View(queue, [*dict.fromkeys(texts)], [*source.roles.image])
        view.question({})  # the rules are compiled now, and not on the first request
        server = Server(view, Background(trainer, out, report))
        address = f"http://{HOST}:{listener.getsockname()[1]}/{server.token}/"
        print(f"Label at {address}\nEach answer goes to {labels_to}. Ctrl-C stops.", flush=True)
        if browser and sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.run(listener)
    if count := view.progress()["labelled"]:
        print(
            f"\n{labels_to} has {counted(count, 'label')}. The same command goes on from there, "
            f"and `fit` takes --labels-from {shlex.quote(str(labels_to))}."
        )


def _check(chosen: FitOptions, table: Location, outputs: dict[str, Path | None]) -> None:
    if chosen.are_for_tags(table):
        raise SemipriorError("the page labels whole rows. To tag words, use `suggest --out`.")
    if chosen.sampling != "random":
        raise SemipriorError("the page draws its own random rows. Leave out --sampling.")
    paths = {flag: path for flag, path in outputs.items() if path}
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise SemipriorError(f"give each of {', '.join(paths)} a file of its own.")
    if paths["--labels-to"].suffix.lower() != ".csv":
        raise SemipriorError(f"{paths['--labels-to']}: --labels-to takes a name that ends in .csv.")
    inputs = table, chosen.rules, chosen.label_sample, chosen.costs, *(chosen.labels_from or ())
    for flag, path in paths.items():
        options.check_output(path, *inputs, flag=flag)


def _free_name(labels_to: Path) -> Path:
    endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    paths = (labels_to.with_name(f"{labels_to.stem}{ending}.model") for ending in endings)
    return next(path for path in paths if not path.exists())
