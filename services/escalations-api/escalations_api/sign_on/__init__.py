"""Single sign-on by OpenID Connect: the provider's set-up, the calls to it, and its accounts."""
