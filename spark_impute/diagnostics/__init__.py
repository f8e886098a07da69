"""What is missing, whether it is random, and which method fills it best."""
