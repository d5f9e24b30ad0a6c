"""Rules compiled into circuits, and the cache of them."""
