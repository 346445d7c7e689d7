# The demo's workload. It keeps 400 MiB of segments, rewrites a little of them all the time, and appends a
# numbered entry to its journal five times a second. At each start it says whether an entry is missing:
#
#   drover-lab kubectl logs ledger-0
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data-ledger-0
  annotations:
    # Only so that the demo always starts on the same node.
    volume.kubernetes.io/selected-node: worker-1
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ledger
spec:
  selector:
    matchLabels:
      app: ledger
  template:
    metadata:
      labels:
        app: ledger
    spec:
      containers:
        - name: ledger
          image: busybox:1.37
          workingDir: /data
          env:
            - name: NODE
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          command:
            - sh
            - -ec
            - |
              trap 'exit 0' TERM
              if [ ! -e journal ]; then
                mkdir -p segments
                for i in $(seq 0 99); do dd if=/dev/urandom of=segments/$i bs=1M count=4 2>/dev/null; done
                touch journal
              fi
              n=$(wc -l < journal)
              gaps=$(awk '$1 != NR { gaps++ } END { print gaps + 0 }' journal)
              echo "Started on $NODE with $n entries, $gaps of them out of sequence."
              while true; do
                n=$((n + 1))
                echo "$n $NODE" >> journal
                dd if=/dev/urandom of=segments/$((n / 256 % 100)) bs=16k seek=$((n % 256)) count=1 conv=notrunc 2>/dev/null
                sleep 0.2 &
                wait
              done
          readinessProbe:
            exec:
              command: [test, -e, /data/journal]
            periodSeconds: 1
          volumeMounts:
            - name: data
              mountPath: /data
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 1Gi
