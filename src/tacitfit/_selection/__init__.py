"""Choosing between fits, or averaging them, by held-out loss. Every threshold here says why it is there."""
