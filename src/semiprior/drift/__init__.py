"""How new rows differ from those of training, by a summary that holds none of them."""
