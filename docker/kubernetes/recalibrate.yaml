apiVersion: batch/v1
kind: CronJob
metadata:
  name: calibrant-recalibrate
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 7200
      template:
        metadata:
          labels:
            app.kubernetes.io/name: calibrant
            app.kubernetes.io/component: recalibrate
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
            - name: recalibrate
              image: calibrant
              # Status 3 means that the job declined, as with too few labels: nothing to retry, and no failure.
              command: [sh, -c, 'calibrant recalibrate --activate if-better || [ $? -eq 3 ]']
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
            - {name: data, emptyDir: {}}
            - {name: tmp, emptyDir: {}}
