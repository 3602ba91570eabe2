apiVersion: batch/v1
kind: CronJob
metadata:
  name: calibrant-prune
spec:
  schedule: "47 4 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 7200
      template:
        metadata:
          labels:
            app.kubernetes.io/name: calibrant
            app.kubernetes.io/component: prune
        spec:
          restartPolicy: Never
          enableServiceLinks: false
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: prune
              image: calibrant
              args: [prune, --older-than, 90d]
              envFrom:
                - configMapRef: {name: calibrant}
              env:
                - name: CALIBRANT_DATABASE_URL
                  valueFrom:
                    secretKeyRef: {name: calibrant, key: CALIBRANT_DATABASE_URL}
                - name: PGPASSWORD
                  valueFrom:
                    secretKeyRef: {name: calibrant, key: PGPASSWORD, optional: true}
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {memory: 512Mi}
              securityContext:
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: data, mountPath: /data}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - {name: data, emptyDir: {}}
            - {name: tmp, emptyDir: {}}
