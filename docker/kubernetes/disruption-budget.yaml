apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: calibrant
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: calibrant
      app.kubernetes.io/component: service
