apiVersion: batch/v1
kind: CronJob
metadata:
  name: spkarchive-nightly
spec:
  schedule: "0 1 * * *"
  timeZone: Etc/UTC  # and TZ below
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      backoffLimit: 3
      # A retry that began after 06:30 would run until the next morning.
      activeDeadlineSeconds: 25200
      # Status 3 says that a file failed tonight. If the fault may pass, the next night retries it.
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: {operator: In, values: [2, 3]}
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext: {runAsNonRoot: true, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
          containers:
            - name: index
              image: spkarchive
              args:
                - index
                - /audio
                - --archive=/archive/speakers
                - --cluster=/etc/spkarchive/cluster.toml
                - --newest-first
                - --stop-at=06:30
              env:
                - {name: TZ, value: Etc/UTC}
              resources:
                requests: {cpu: "1", memory: 2Gi}
              securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false}
              volumeMounts:
                - {name: settings, mountPath: /etc/spkarchive}
                - {name: tls, mountPath: /etc/spkarchive-tls}
                - {name: tmp, mountPath: /tmp}
                - {name: audio, mountPath: /audio, readOnly: true}
                - {name: archive, mountPath: /archive}
          volumes:
            - {name: settings, configMap: {name: spkarchive}}
            - {name: tls, secret: {secretName: spkarchive-tls, defaultMode: 0440}}
            - {name: tmp, emptyDir: {}}
            - {name: audio, persistentVolumeClaim: {claimName: spkarchive-audio, readOnly: true}}
            - {name: archive, persistentVolumeClaim: {claimName: spkarchive-archive}}
