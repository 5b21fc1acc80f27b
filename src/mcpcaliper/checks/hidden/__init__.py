"""Text that a model receives and the person who approves it does not see."""
