# Init containers pull and import a bundle, and the job mounts the resulting cache read-only.
#
# APP_IMAGE has WarpGuard and the program, and ORAS_IMAGE has oras. The ConfigMap is:
#   kubectl create configmap warpguard-signer --from-file signer.pub
apiVersion: v1
kind: Pod
metadata:
  name: protected-job
spec:
  restartPolicy: Never
  # With fsGroup the cache would be group-writable, so all containers run as one user instead.
  securityContext: {runAsUser: 10001, runAsNonRoot: true}
  initContainers:
    - name: pull
      image: ORAS_IMAGE
      command: [oras, pull, --output, /bundle, registry.example/warpguard/app:v1]
      volumeMounts:
        - {name: bundle, mountPath: /bundle}
    - name: import
      image: APP_IMAGE
      # The volume itself is writable by everyone, so the cache goes into a folder inside it.
      command: [warpguard, import, --cache, /state/cache, --trust, /signer/signer.pub, /bundle/cache.wgb]
      volumeMounts:
        - {name: bundle, mountPath: /bundle, readOnly: true}
        - {name: signer, mountPath: /signer, readOnly: true}
        - {name: state, mountPath: /state}
  containers:
    - name: job
      image: APP_IMAGE
      command: [warpguard, run, --cache, /state/cache, --, /opt/app/app]
      resources:
        limits: {nvidia.com/gpu: 1}
      volumeMounts:
        - {name: state, mountPath: /state, readOnly: true}
  volumes:
    - {name: bundle, emptyDir: {}}
    - {name: state, emptyDir: {}}
    - {name: signer, configMap: {name: warpguard-signer}}
