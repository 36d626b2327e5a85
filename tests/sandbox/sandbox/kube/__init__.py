"""Real Kubernetes control planes, and the simulated machines that join them."""
