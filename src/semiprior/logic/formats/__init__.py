"""Rules in other formats than our own."""
