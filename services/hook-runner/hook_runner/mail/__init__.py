"""Email templates, and the queue of mail that scripts have sent."""
