"""All that is known of earlier format versions."""
