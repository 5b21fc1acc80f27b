"""Standing between a client and its servers: definitions on demand, and the checks and the lock enforced."""
