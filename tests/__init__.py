"""A regular package, so that a `tests` that some library installs cannot shadow it."""
