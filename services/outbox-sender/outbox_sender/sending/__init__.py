"""Takes each entry from its queue to the ERP: hooks, plant rules, the call, and its outcome."""
