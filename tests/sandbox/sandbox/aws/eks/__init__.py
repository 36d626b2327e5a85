"""EKS: clusters, managed node groups, Fargate profiles and access entries."""
