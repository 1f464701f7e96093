"""Quality holds: what is held, the check that stops its moves, and its status in the ERP."""
