apiVersion: v2
name: drover
description: Runs the node groups and Fargate profiles of Amazon EKS clusters from Kubernetes manifests
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [eks, aws, nodegroup, operator]
