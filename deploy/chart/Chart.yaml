apiVersion: v2
name: drover
description: Admits workers to a k3s cluster and moves stateful workloads between them
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
