"""The queue's state, advanced event by event, and the features read off it."""
