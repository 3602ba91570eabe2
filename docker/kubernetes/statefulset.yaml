# A StatefulSet, so that decisions spooled while the database is away outlive their pod.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: calibrant
spec:
  serviceName: calibrant-replicas
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: calibrant
      app.kubernetes.io/component: service
  template:
    metadata:
      labels:
        app.kubernetes.io/name: calibrant
        app.kubernetes.io/component: service
    spec:
      # Otherwise the Service named calibrant sets CALIBRANT_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # 5 s to drain, 125 s for decisions that wait on the model, and 5 s to replay the spool.
      terminationGracePeriodSeconds: 150
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: calibrant
              app.kubernetes.io/component: service
      containers:
        - name: calibrant
          image: calibrant
          args: [serve]
          ports:
            - {name: http, containerPort: 8080}
          envFrom:
            - configMapRef: {name: calibrant}
            - secretRef: {name: calibrant}
          env:
            # Keep answering until every node has stopped sending requests here.
            - {name: CALIBRANT_DRAIN_SECONDS, value: "5"}
            # Named, so that a secret without it stops the pod. Each replica would otherwise keep its own SQLite log.
            - name: CALIBRANT_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: calibrant, key: CALIBRANT_DATABASE_URL}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # A worker takes about 200 MB. The rest is for bodies in flight, and for jobs and reports in child processes.
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          # The spool holds up to 1 GiB.
          requests: {storage: 2Gi}
