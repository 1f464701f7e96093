"""Gets writes and material moves into the ERP, once."""
