"""Model providers, through their official SDKs. Nothing that leaves this package holds a key."""
