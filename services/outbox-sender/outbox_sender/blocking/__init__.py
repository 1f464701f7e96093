"""What blocks sending for a whole company: a pause, a restore, or an outage of the ERP."""
