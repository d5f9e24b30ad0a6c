"""Model files and checkpoints. Only `migrations/` knows of earlier format versions."""
