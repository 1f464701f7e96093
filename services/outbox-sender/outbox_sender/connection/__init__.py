"""The API with which an admin saves and checks the connection to the ERP."""
