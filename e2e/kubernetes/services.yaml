# One Service of each sort. None has a selector, so their endpoints are those given here.
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {ports: [{name: http, port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: web-1, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{name: http, port: 9001}]
endpoints: [{addresses: [10.0.0.1], nodeName: node, conditions: {ready: true}}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: web-2, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{name: http, port: 9001}]
endpoints: [{addresses: [10.0.0.2], nodeName: node, conditions: {ready: false}}]
---
apiVersion: v1
kind: Service
metadata: {name: on-nodes}
spec: {type: NodePort, ports: [{name: http, port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: on-nodes-1, labels: {kubernetes.io/service-name: on-nodes}}
addressType: IPv4
ports: [{name: http, port: 9001}]
endpoints: [{addresses: [10.0.0.3], nodeName: node, conditions: {ready: true}}]
---
apiVersion: v1
kind: Service
metadata: {name: balanced}
spec: {type: LoadBalancer, ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: elsewhere}
spec: {type: ExternalName, externalName: elsewhere.example}
---
apiVersion: v1
kind: Service
metadata: {name: opted-out, annotations: {consul.hashicorp.com/service-sync: "false"}}
spec: {externalIPs: [192.0.2.9], ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata:
  name: annotated
  annotations:
    consul.hashicorp.com/service-name: renamed
    consul.hashicorp.com/service-port: admin
    consul.hashicorp.com/service-tags: a,b
    consul.hashicorp.com/service-weight: "5"
    consul.hashicorp.com/service-meta-team: shop
spec: {externalIPs: [192.0.2.8], ports: [{name: http, port: 80}, {name: admin, port: 81}]}
---
apiVersion: v1
kind: Service
metadata: {name: routed}
spec: {clusterIP: None, ports: [{name: http, port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: routed-1, labels: {kubernetes.io/service-name: routed}}
addressType: IPv4
ports: [{name: http, port: 9001}]
endpoints: [{addresses: [10.0.0.4], nodeName: node, conditions: {ready: true}}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: front}
spec:
  tls: [{hosts: [shop.example]}]
  rules:
    - host: no-paths.example
    - host: shop.example
      http:
        paths: [{path: /, pathType: Prefix, backend: {service: {name: routed, port: {name: http}}}}]
