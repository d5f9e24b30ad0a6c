"""The options that spread a command's work over a Ray cluster."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from semiprior.errors import SemipriorError, needs_extra
from semiprior.io.formats import is_parquet
from semiprior.io.locations import Location

if TYPE_CHECKING:
    from semiprior.io.cluster import Cluster


@dataclass(frozen=True)
class Engine:
    """The options that choose between this process and a Ray cluster."""

    engine: Annotated[
        Literal["local", "ray"], typer.Option(help="With ray, workers predict and embed.")
    ] = "local"
    ray_address: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="A cluster to join, or else start one.")
    ] = None
    workers: Annotated[
        int | None, typer.Option(min=1, help="How many, if not one for each of its cores.")
    ] = None

    @property
    def is_ray(self) -> bool:
        return self.engine == "ray"

    def check(self, table: Location) -> None:
        if not self.is_ray and (self.ray_address or self.workers):
            raise SemipriorError("--ray-address and --workers go with --engine ray.")
        if self.is_ray and not is_parquet(table):
            raise SemipriorError(
                f"{table}: --engine ray reads a Parquet file, or a folder of them."
            )

    def cluster(self) -> AbstractContextManager[Cluster]:
        with needs_extra("ray", "--engine ray"):
            from semiprior.io.cluster import joined
        return joined(self.ray_address, self.workers)
