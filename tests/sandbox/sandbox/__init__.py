"""An EKS account on loopback: real Kubernetes control planes and a strict stand-in for AWS."""
