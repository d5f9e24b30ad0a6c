"""From logits to answers, and how good those are."""
