"""What a kind must provide, and the code that takes any kind through its stages."""
