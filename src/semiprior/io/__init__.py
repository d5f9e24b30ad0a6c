"""Tables on disk, to and from data frames."""
