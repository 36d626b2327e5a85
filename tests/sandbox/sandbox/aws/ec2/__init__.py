"""EC2, and the SSM parameters that name its images."""
