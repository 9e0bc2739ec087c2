# The annotation is as a user wrote it, hoping that it would be evaluated.
apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    consul.hashicorp.com/service-port: spec.ports[].nodePort
spec:
  type: NodePort
  selector: {app: web}
  ports: [{port: 80, targetPort: 9001}]
---
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}}
spec:
  containers:
    - name: web
      image: busybox:1.37
      command: [sh, -c, "echo hello >/tmp/index.html && exec httpd -f -p 9001 -h /tmp"]
