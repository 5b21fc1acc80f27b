"""Made-up servers for a first study, which needs no network, runtime or sandbox."""
