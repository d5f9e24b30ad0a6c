"""What is known of the labels."""
