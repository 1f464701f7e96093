"""The HTTP server code that all services share: authentication, strict routes and error responses."""
