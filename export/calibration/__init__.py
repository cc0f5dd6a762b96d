"""Send a model's own frames through simulated cameras, and store what that does to it."""
