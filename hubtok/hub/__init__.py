"""The Hugging Face Hub: credentials, reading repos at a commit, and the one commit that publishes."""
