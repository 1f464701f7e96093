"""One event on its way to one webhook: first in its queue, then in the communication log."""
