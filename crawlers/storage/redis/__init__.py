"""The Redis queue, for the workers of any number of machines."""
