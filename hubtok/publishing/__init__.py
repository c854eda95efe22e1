"""Put a built artifact into a Hub repo: the id gate, the plan of the commit, and sending it."""
