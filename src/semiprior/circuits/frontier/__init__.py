"""Compilation by frontier-based search (Kawahara et al., 2017): top down, merging equal states."""
