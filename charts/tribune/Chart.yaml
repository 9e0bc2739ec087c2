apiVersion: v2
name: tribune
description: Service discovery, health checks, key/value storage and a service mesh. It takes consul-k8s's values.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
