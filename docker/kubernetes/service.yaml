apiVersion: v1
kind: Service
metadata:
  name: calibrant
spec:
  selector:
    app.kubernetes.io/name: calibrant
    app.kubernetes.io/component: service
  ports:
    - {name: http, port: 8080, targetPort: http}
---
# One address for each replica. Have Prometheus scrape these, as the job "calibrant".
apiVersion: v1
kind: Service
metadata:
  name: calibrant-replicas
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: calibrant
    app.kubernetes.io/component: service
  ports:
    - {name: http, port: 8080, targetPort: http}
