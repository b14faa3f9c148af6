"""What lies between githubkit and the network: addresses, tokens, rate limits and conditional requests."""
