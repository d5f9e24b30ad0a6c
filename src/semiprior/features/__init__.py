"""Feature encoding, and the distances and neighbour graphs between rows."""
