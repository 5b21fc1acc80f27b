"""What the tests share: real processes, loopback servers, a clean environment and the network guard."""
