# Set the image and the upstream below, create the secret, then run `kubectl apply -k` on this folder:
#   kubectl create secret generic calibrant --from-env-file=FILE
# FILE sets CALIBRANT_DATABASE_URL and CALIBRANT_ADMIN_TOKEN, and may set PGPASSWORD, CALIBRANT_LABEL_TOKEN,
# CALIBRANT_UPSTREAM_API_KEY and CALIBRANT_API_KEYS.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - statefulset.yaml
  - service.yaml
  - disruption-budget.yaml
  - recalibrate.yaml
  - prune.yaml
images:
  - name: calibrant
    newName: registry.example/calibrant
    newTag: 0.1.0
# Generated, so that a changed setting restarts the replicas.
configMapGenerator:
  - name: calibrant
    literals:
      - CALIBRANT_UPSTREAM=http://model.example:8000
