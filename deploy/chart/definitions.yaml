---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: migrations.drover.internal
spec:
  group: drover.internal
  names:
    categories:
    - drover
    kind: Migration
    plural: migrations
    singular: migration
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.workload.name
      name: Workload
      priority: null
      type: string
    - jsonPath: .status.sourceNode
      name: From
      priority: null
      type: string
    - jsonPath: .spec.targetNode
      name: To
      priority: null
      type: string
    - jsonPath: .status.phase
      name: Phase
      priority: null
      type: string
    - jsonPath: .status.trueCopy
      name: True copy
      priority: null
      type: string
    - jsonPath: .status.downtimeSeconds
      name: Downtime
      priority: null
      type: number
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: null
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Moves a workload and its node-local volumes to another node.
        properties:
          spec:
            properties:
              accept:
                description: The obstacles that an admin has chosen to pass.
                items:
                  enum:
                  - LeftBehind
                  - DisruptionBudget
                  - LowDisk
                  type: string
                maxItems: 16
                type: array
              archiveTo:
                description: Take an archive in this store before the copy begins.
                nullable: true
                properties:
                  name:
                    description: A `Store` resource, in place of a URL.
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  secret:
                    description: >-
                      A Secret in the workload's namespace, with S3's `AWS_*` settings. By default,
                      the engine's environment has them.
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  url:
                    description: "`file:///FOLDER` on the engine's disk, or `s3://BUCKET/PREFIX`."
                    maxLength: 1024
                    pattern: ^(file:///.*|s3://[^@:?#]+)$
                    type: string
                type: object
              attempt:
                default: 1
                description: Raise it above `status.attempt` to retry a failed move.
                format: int64
                maximum: 1000000.0
                minimum: 1.0
                type: integer
              bytesPerSecond:
                description: Limits the copy while the workload runs. The last pass is never limited.
                format: int64
                maximum: 1000000000000000.0
                minimum: 1024.0
                nullable: true
                type: integer
              cancel:
                default: false
                description: >-
                  End the move and leave the workload on the source. It has no effect from
                  Switching on.
                type: boolean
              cutover:
                default: false
                description: Stop and switch, even if held or if the last pass would exceed the budget.
                type: boolean
              hold:
                default: false
                description: Keep the copy up to date in the phase Synced until `cutover` is set.
                type: boolean
              keepSourceSeconds:
                description: >-
                  Discard the source's copy this long after success. By default it is kept until
                  discarded.
                format: int64
                maximum: 1000000000.0
                minimum: 0.0
                nullable: true
                type: integer
              outageBudgetSeconds:
                description: How long the last pass may be expected to take. The default is 1.
                format: double
                maximum: 1000000000.0
                minimum: 0.0
                nullable: true
                type: number
              restore:
                description: Fill the new volume from an archive, and not from the source.
                nullable: true
                properties:
                  archive:
                    description: An archive's id. By default, the workload's newest in the store.
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  from:
                    description: >-
                      Whose archive it is, if not this workload's. Another namespace takes the right
                      to get archives/files there.
                    nullable: true
                    properties:
                      namespace:
                        maxLength: 63
                        minLength: 1
                        type: string
                      workload:
                        properties:
                          kind:
                            enum:
                            - StatefulSet
                            - Deployment
                            - Pod
                            - PersistentVolumeClaim
                            - MinecraftServer
                            type: string
                          name:
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                    required:
                    - namespace
                    - workload
                    type: object
                  recover:
                    default: false
                    description: The workload's node is dead. An admin must also have confirmed that on the node.
                    type: boolean
                  store:
                    description: Where archives are kept.
                    properties:
                      name:
                        description: A `Store` resource, in place of a URL.
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                      secret:
                        description: >-
                          A Secret in the workload's namespace, with S3's `AWS_*` settings. By default,
                          the engine's environment has them.
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                      url:
                        description: "`file:///FOLDER` on the engine's disk, or `s3://BUCKET/PREFIX`."
                        maxLength: 1024
                        pattern: ^(file:///.*|s3://[^@:?#]+)$
                        type: string
                    type: object
                required:
                - store
                type: object
              restoreCopy:
                description: Fill the new volume from a kept or a staged copy, and not from the source.
                nullable: true
                properties:
                  recover:
                    default: false
                    description: The workload's node is dead. An admin must also have confirmed that on the node.
                    type: boolean
                  volume:
                    description: >-
                      The volume of a copy of one of the workload's claims. The other claims' copies
                      of the same moment go with it.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - volume
                type: object
              storage:
                description: >-
                  Another class or size for the new volumes. With either, the target may be the
                  workload's present node.
                properties:
                  claim:
                    description: >-
                      The one claim that these are for. A size or a volume needs it if the workload
                      has several.
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  className:
                    description: >-
                      The storage class of the new volumes and their claims. By default, each keeps
                      its own.
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  size:
                    description: >-
                      What the new claim requests, as in `20Gi`. It may be less than now, but not
                      less than the data.
                    maxLength: 32
                    minLength: 1
                    nullable: true
                    type: string
                  volumeName:
                    description: >-
                      A free volume to fill, which an admin has made on a folder of their choice. The
                      claim gets its class.
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                type: object
              targetNode:
                maxLength: 253
                minLength: 1
                type: string
              trackWrites:
                description: |-
                  Read only what was written of large files in the last pass. It makes the sending mover a privileged pod.
                  The default is the label `drover.internal/track-writes` on Drover's namespace. A change holds from the next attempt.
                nullable: true
                type: boolean
              workload:
                description: >-
                  What to move, in this namespace. Every pod and node-local claim tied to it
                  moves too.
                properties:
                  kind:
                    enum:
                    - StatefulSet
                    - Deployment
                    - Pod
                    - PersistentVolumeClaim
                    - MinecraftServer
                    type: string
                  name:
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
            required:
            - targetNode
            - workload
            type: object
            x-kubernetes-validations:
            - message: the workload cannot be changed; create another Migration
              rule: self.workload == oldSelf.workload
            - message: the target cannot be changed; create another Migration
              rule: self.targetNode == oldSelf.targetNode
            - message: the class and the size cannot be changed; create another Migration
              rule: >-
                has(self.storage) == has(oldSelf.storage) && (!has(self.storage) ||
                self.storage == oldSelf.storage)
            - message: a move cannot become a restore, nor a restore a move
              rule: >-
                has(self.restore) == has(oldSelf.restore) && has(self.restoreCopy) ==
                has(oldSelf.restoreCopy)
            - message: a restore takes no archive; create an Archive first
              rule: "!has(self.restore) || !has(self.archiveTo)"
            - message: the store and the archive can be changed only along with the attempt
              rule: "self.attempt != oldSelf.attempt || (has(self.restore) ? has(oldSelf.restore) && self.restore == oldSelf.restore : has(self.archiveTo) == has(oldSelf.archiveTo) && (!has(self.archiveTo) || self.archiveTo == oldSelf.archiveTo))"
            - message: a restore from a kept copy uses no store
              rule: "!has(self.restoreCopy) || !has(self.restore) && !has(self.archiveTo)"
            - message: the copy can be changed only along with the attempt
              rule: >-
                self.attempt != oldSelf.attempt || !has(self.restoreCopy) ||
                !has(oldSelf.restoreCopy) || self.restoreCopy == oldSelf.restoreCopy
            - message: a cancel cannot be taken back; create another Migration
              rule: self.cancel || !oldSelf.cancel
          status:
            nullable: true
            properties:
              abandoned:
                description: >-
                  Someone bound a claim to another volume during the switch, so the move cannot
                  be resumed.
                type: boolean
              archive:
                description: The archive that it takes.
                nullable: true
                properties:
                  receipt:
                    properties:
                      cluster:
                        description: What the engine that took it called its cluster.
                        type: string
                      clusterId:
                        description: The UID of that cluster's namespace kube-system.
                        nullable: true
                        type: string
                      excluded:
                        description: The patterns of what was left out.
                        items:
                          type: string
                        type: array
                      format:
                        type: string
                      id:
                        description: Its folder in the store is NAMESPACE/ID.
                        type: string
                      live:
                        description: The workload ran meanwhile, so the files may be from different moments.
                        type: boolean
                      namespace:
                        type: string
                      node:
                        type: string
                      pausedSeconds:
                        description: >-
                          How long a running workload was paused for it. That is 0 if its files were
                          proven to be at rest.
                        format: double
                        nullable: true
                        type: number
                      storeId:
                        description: |-
                          Shared with the archives that were beside it when it was taken. It tells a store from a stand-in at the
                          same URL, such as the bare mount point of its disk.
                        nullable: true
                        type: string
                      takenAt:
                        description: >-
                          The moment that it shows, or else when reading began. Later writes may be
                          missing.
                        format: date-time
                        type: string
                      version:
                        format: int64
                        minimum: 0.0
                        type: integer
                      volumes:
                        items:
                          description: One claim's files, as one tar or as one folder of a restic snapshot.
                          properties:
                            accessModes:
                              items:
                                type: string
                              type: array
                            bytes:
                              description: The size of the tar, or what this archive has added to the repository.
                              format: int64
                              minimum: 0.0
                              type: integer
                            claim:
                              type: string
                            dataBytes:
                              description: Unpacked, less holes.
                              format: int64
                              minimum: 0.0
                              type: integer
                            file:
                              description: The name of the tar, which lies beside the receipt, or of the folder.
                              type: string
                            files:
                              format: int64
                              minimum: 0.0
                              type: integer
                            requestedBytes:
                              format: int64
                              minimum: 0.0
                              type: integer
                            sha256:
                              description: That of the tar, or the id of the snapshot's tree.
                              type: string
                            sourcePath:
                              type: string
                            storageClass:
                              type: string
                          required:
                          - accessModes
                          - bytes
                          - claim
                          - dataBytes
                          - file
                          - files
                          - requestedBytes
                          - sha256
                          - sourcePath
                          - storageClass
                          type: object
                        type: array
                      workload:
                        properties:
                          kind:
                            enum:
                            - StatefulSet
                            - Deployment
                            - Pod
                            - PersistentVolumeClaim
                            - MinecraftServer
                            type: string
                          name:
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                    required:
                    - cluster
                    - format
                    - id
                    - live
                    - namespace
                    - node
                    - takenAt
                    - version
                    - volumes
                    - workload
                    type: object
                  stage:
                    enum:
                    - Packing
                    - Packed
                    - ReadBack
                    - Stored
                    type: string
                required:
                - receipt
                - stage
                type: object
              attempt:
                description: The number of the attempt. It is zero until an engine has seen the move.
                format: int64
                minimum: 0.0
                type: integer
              cleanup:
                description: >-
                  Whether the movers are gone and the workload is unfenced. Only a final phase
                  has this.
                nullable: true
                type: string
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              downSince:
                description: When a change of its pin stopped the workload, ahead of the fence.
                format: date-time
                nullable: true
                type: string
              downtimeSeconds:
                description: The time from the decision to stop until the workload was seen Ready.
                format: double
                nullable: true
                type: number
              edits:
                description: >-
                  The changes of the workload's pin that the move waits for. Once it has turned
                  back, those that undo them.
                items:
                  description: A change to a workload that only its owner may make.
                  properties:
                    change:
                      description: The change as a sentence, for whoever keeps the manifest or the chart's values.
                      type: string
                    command:
                      description: The same with kubectl, unless an operator writes the pod.
                      nullable: true
                      type: string
                  required:
                  - change
                  type: object
                type: array
              ending:
                description: The phase to be entered once the workload is back on the source.
                nullable: true
                type: string
              expectedOutageSeconds:
                format: double
                nullable: true
                type: number
              failure:
                nullable: true
                properties:
                  message:
                    description: The cause, as one sentence.
                    type: string
                  moverLog:
                    description: The last lines that the movers logged.
                    items:
                      type: string
                    type: array
                  reason:
                    type: string
                  remedy:
                    description: The next step, as one sentence.
                    type: string
                  stage:
                    description: The phase in which it happened.
                    enum:
                    - Preparing
                    - Copying
                    - Synced
                    - Stopping
                    - Finishing
                    - Switching
                    - Starting
                    - Succeeded
                    - Failed
                    - Cancelled
                    type: string
                required:
                - message
                - reason
                - remedy
                - stage
                type: object
              felis:
                description: This is present if a platform's operator runs the workload.
                nullable: true
                properties:
                  locked:
                    description: The lock has been seen in place.
                    type: boolean
                  node:
                    description: Its `spec.nodeName`, or empty.
                    type: string
                  record:
                    description: A hash of the platform's own migration record, which names the workload's owner.
                    type: string
                  resume:
                    description: It was running, and is to be started again.
                    type: boolean
                  server:
                    type: string
                  started:
                    description: The time in the maintenance lock.
                    format: date-time
                    type: string
                  uid:
                    type: string
                type: object
              fenced:
                description: >-
                  This is true from the fence until the workload can run again on the source, or
                  the switch is recorded.
                type: boolean
              fromScratch:
                description: >-
                  A failure leaves nothing to go on from, so it lets go of the lock, and a retry
                  begins anew.
                type: boolean
              holdsPods:
                description: >-
                  The workload is pinned, so its own controller may stop it. Its pods have a
                  finalizer for that.
                type: boolean
              imagesPulled:
                description: The workload's images are on the target.
                type: boolean
              message:
                description: What is happening now, as a sentence.
                type: string
              outage:
                nullable: true
                properties:
                  endedAt:
                    description: When the workload was seen Ready again.
                    format: date-time
                    nullable: true
                    type: string
                  startedAt:
                    format: date-time
                    type: string
                  steps:
                    description: The steps that have ended. Once the outage has, they add up to it.
                    items:
                      properties:
                        name:
                          type: string
                        seconds:
                          format: double
                          type: number
                      required:
                      - name
                      - seconds
                      type: object
                    type: array
                required:
                - startedAt
                type: object
              outrun:
                description: >-
                  Passes do not get short enough for the budget, so the move waits for
                  `spec.cutover`.
                type: boolean
              passes:
                description: This attempt's latest passes, oldest first.
                items:
                  description: A finished pass over all of a move's volumes.
                  properties:
                    bytesChanged:
                      format: int64
                      minimum: 0.0
                      type: integer
                    bytesSent:
                      format: int64
                      minimum: 0.0
                      type: integer
                    bytesSkipped:
                      description: >-
                        Data in changed files that was not read, since the tracker had seen no write
                        there.
                      format: int64
                      minimum: 0.0
                      nullable: true
                      type: integer
                    bytesTotal:
                      format: int64
                      minimum: 0.0
                      type: integer
                    endedAt:
                      format: date-time
                      type: string
                    filesChanged:
                      format: int64
                      minimum: 0.0
                      type: integer
                    filesTotal:
                      format: int64
                      minimum: 0.0
                      type: integer
                    kind:
                      enum:
                      - Seed
                      - Copy
                      - ReadBack
                      - Final
                      - Compare
                      - Pack
                      - CheckArchive
                      - Unpack
                      - CheckFiles
                      type: string
                    moment:
                      description: The round that a standby was sealed at.
                      format: date-time
                      nullable: true
                      type: string
                    number:
                      description: Passes are numbered from 1 in each attempt.
                      format: int64
                      minimum: 0.0
                      type: integer
                    seconds:
                      format: double
                      type: number
                    unlimitedSeconds:
                      description: What it would have taken without the rate limit.
                      format: double
                      type: number
                  type: object
                type: array
              phase:
                enum:
                - Preparing
                - Copying
                - Synced
                - Stopping
                - Finishing
                - Switching
                - Starting
                - Succeeded
                - Failed
                - Cancelled
                type: string
              progress:
                description: The progress of the pass that runs, or else of the last one.
                properties:
                  bytesDone:
                    format: int64
                    minimum: 0.0
                    type: integer
                  bytesPerSecond:
                    description: The rate on the wire.
                    format: int64
                    minimum: 0.0
                    type: integer
                  bytesSent:
                    description: Bytes put on the wire by this attempt's finished passes.
                    format: int64
                    minimum: 0.0
                    type: integer
                  bytesTotal:
                    format: int64
                    minimum: 0.0
                    type: integer
                  filesDone:
                    format: int64
                    minimum: 0.0
                    type: integer
                  filesTotal:
                    format: int64
                    minimum: 0.0
                    type: integer
                  kind:
                    enum:
                    - Seed
                    - Copy
                    - ReadBack
                    - Final
                    - Compare
                    - Pack
                    - CheckArchive
                    - Unpack
                    - CheckFiles
                    type: string
                  pass:
                    format: int64
                    minimum: 0.0
                    type: integer
                  passBytesSent:
                    description: Bytes put on the wire by this pass.
                    format: int64
                    minimum: 0.0
                    type: integer
                  secondsLeft:
                    description: The estimated time until this pass ends.
                    format: double
                    nullable: true
                    type: number
                  throughput:
                    description: The rate over the whole attempt, thinned as it grows.
                    items:
                      properties:
                        bytesPerSecond:
                          format: int64
                          minimum: 0.0
                          type: integer
                        seconds:
                          description: Since the attempt began.
                          format: double
                          type: number
                      required:
                      - bytesPerSecond
                      - seconds
                      type: object
                    type: array
                  updatedAt:
                    format: date-time
                    type: string
                type: object
              restoredCopy:
                description: The copy that it restores.
                nullable: true
                properties:
                  id:
                    description: Its volume's name, or its archive's id.
                    type: string
                  moment:
                    description: >-
                      Later writes are not in it. The true copy has none, and neither has one that
                      was never filled.
                    format: date-time
                    nullable: true
                    type: string
                  oneMoment:
                    description: All its files are from that one moment. Otherwise it may be torn.
                    type: boolean
                  place:
                    description: Its node, or its store's URL.
                    type: string
                  role:
                    enum:
                    - "True"
                    - Kept
                    - Staged
                    - Archived
                    - Standby
                    type: string
                  superseded:
                    description: The claim has been restored to other data since, or has begun anew.
                    type: boolean
                required:
                - id
                - oneMoment
                - place
                - role
                - superseded
                type: object
              restoredFrom:
                description: The archive that it restores.
                nullable: true
                properties:
                  cluster:
                    description: What the engine that took it called its cluster.
                    type: string
                  clusterId:
                    description: The UID of that cluster's namespace kube-system.
                    nullable: true
                    type: string
                  excluded:
                    description: The patterns of what was left out.
                    items:
                      type: string
                    type: array
                  format:
                    type: string
                  id:
                    description: Its folder in the store is NAMESPACE/ID.
                    type: string
                  live:
                    description: The workload ran meanwhile, so the files may be from different moments.
                    type: boolean
                  namespace:
                    type: string
                  node:
                    type: string
                  pausedSeconds:
                    description: >-
                      How long a running workload was paused for it. That is 0 if its files were
                      proven to be at rest.
                    format: double
                    nullable: true
                    type: number
                  storeId:
                    description: |-
                      Shared with the archives that were beside it when it was taken. It tells a store from a stand-in at the
                      same URL, such as the bare mount point of its disk.
                    nullable: true
                    type: string
                  takenAt:
                    description: >-
                      The moment that it shows, or else when reading began. Later writes may be
                      missing.
                    format: date-time
                    type: string
                  version:
                    format: int64
                    minimum: 0.0
                    type: integer
                  volumes:
                    items:
                      description: One claim's files, as one tar or as one folder of a restic snapshot.
                      properties:
                        accessModes:
                          items:
                            type: string
                          type: array
                        bytes:
                          description: The size of the tar, or what this archive has added to the repository.
                          format: int64
                          minimum: 0.0
                          type: integer
                        claim:
                          type: string
                        dataBytes:
                          description: Unpacked, less holes.
                          format: int64
                          minimum: 0.0
                          type: integer
                        file:
                          description: The name of the tar, which lies beside the receipt, or of the folder.
                          type: string
                        files:
                          format: int64
                          minimum: 0.0
                          type: integer
                        requestedBytes:
                          format: int64
                          minimum: 0.0
                          type: integer
                        sha256:
                          description: That of the tar, or the id of the snapshot's tree.
                          type: string
                        sourcePath:
                          type: string
                        storageClass:
                          type: string
                      required:
                      - accessModes
                      - bytes
                      - claim
                      - dataBytes
                      - file
                      - files
                      - requestedBytes
                      - sha256
                      - sourcePath
                      - storageClass
                      type: object
                    type: array
                  workload:
                    properties:
                      kind:
                        enum:
                        - StatefulSet
                        - Deployment
                        - Pod
                        - PersistentVolumeClaim
                        - MinecraftServer
                        type: string
                      name:
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - kind
                    - name
                    type: object
                required:
                - cluster
                - format
                - id
                - live
                - namespace
                - node
                - takenAt
                - version
                - volumes
                - workload
                type: object
              sourceNode:
                type: string
              standby:
                description: The standby whose volumes and movers it takes, in place of new ones.
                nullable: true
                properties:
                  epoch:
                    description: The epoch to seal, as it was once this operation had the lock.
                    format: int64
                    minimum: 0.0
                    type: integer
                  name:
                    type: string
                  stem:
                    description: What sets the standby's pods apart.
                    type: string
                  uid:
                    type: string
                required:
                - epoch
                - name
                - stem
                - uid
                type: object
              timeline:
                description: This attempt's phases.
                items:
                  properties:
                    at:
                      format: date-time
                      type: string
                    phase:
                      enum:
                      - Preparing
                      - Copying
                      - Synced
                      - Stopping
                      - Finishing
                      - Switching
                      - Starting
                      - Succeeded
                      - Failed
                      - Cancelled
                      type: string
                  required:
                  - at
                  - phase
                  type: object
                type: array
              tracking:
                description: "This is present if the attempt tracks writes: On, Comparing, Confirmed, Differs or Unconfirmed."
                nullable: true
                type: string
              trueCopy:
                description: Which side holds the data that counts.
                enum:
                - Source
                - Target
                type: string
              verified:
                description: The target has been read back in this attempt.
                type: boolean
              volumes:
                items:
                  description: One claim, and the two volumes between which it moves.
                  properties:
                    bytes:
                      description: The data on the source, as last seen.
                      format: int64
                      minimum: 0.0
                      type: integer
                    claim:
                      type: string
                    claimUid:
                      description: The UID that the claim had before the switch.
                      type: string
                    copiedAt:
                      description: When the last whole pass into the target ended, in any attempt.
                      format: date-time
                      nullable: true
                      type: string
                    fencedVersion:
                      description: >-
                        The source volume's resourceVersion once fenced. An older view of it proves
                        nothing.
                      nullable: true
                      type: string
                    files:
                      description: The entries on the source, where an archive needs their number.
                      format: int64
                      minimum: 0.0
                      nullable: true
                      type: integer
                    movers:
                      description: This attempt's movers. Only a pod recorded here is ever given the program.
                      items:
                        properties:
                          pod:
                            type: string
                          uid:
                            type: string
                        required:
                        - pod
                        - uid
                        type: object
                      type: array
                    newClaim:
                      description: The manifest, as JSON, of the claim that the switch creates.
                      nullable: true
                      type: string
                    restoredVolume:
                      description: The kept or staged copy that a restore reads.
                      nullable: true
                      type: string
                    seedVolume:
                      description: A kept copy on the target node, from which the new volume is filled first.
                      nullable: true
                      type: string
                    sourcePath:
                      type: string
                    sourceVolume:
                      type: string
                    stagingClaim:
                      description: The claim in Drover's namespace for which the target volume is provisioned.
                      type: string
                    targetCapacityBytes:
                      description: The new volume's own capacity. The switch may raise that for a moment.
                      format: int64
                      minimum: 0.0
                      nullable: true
                      type: integer
                    targetClaim:
                      description: The new claim's name, if that differs from the old claim's.
                      nullable: true
                      type: string
                    targetPath:
                      nullable: true
                      type: string
                    targetStorage:
                      description: What one claim gets, if that is not a provisioned volume like its old one.
                      nullable: true
                      properties:
                        className:
                          type: string
                        formerClassName:
                          description: The old volume's class.
                          type: string
                        formerRequestedBytes:
                          description: What the old claim requested.
                          format: int64
                          minimum: 0.0
                          type: integer
                        isStatic:
                          description: The class has no provisioner, so a free volume of it is filled.
                          type: boolean
                        requestedBytes:
                          description: What the new claim requests.
                          format: int64
                          minimum: 0.0
                          type: integer
                        volumeName:
                          description: The only volume that will do.
                          nullable: true
                          type: string
                      type: object
                    targetVolume:
                      nullable: true
                      type: string
                    targetVolumeUid:
                      nullable: true
                      type: string
                  type: object
                type: array
              warnings:
                items:
                  properties:
                    message:
                      description: The cause, as one sentence.
                      type: string
                    reason:
                      type: string
                    remedy:
                      description: The next step, as one sentence.
                      type: string
                  required:
                  - message
                  - reason
                  - remedy
                  type: object
                type: array
              writers:
                description: The pods to stop, listed once the fence held.
                items:
                  description: A pod that had one of the claims when the fence went up.
                  properties:
                    owner:
                      nullable: true
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                      required:
                      - apiVersion
                      - kind
                      - name
                      type: object
                    pod:
                      type: string
                    stop:
                      description: The kubelet's report that a writer has stopped.
                      nullable: true
                      properties:
                        killed:
                          description: It ended by SIGKILL, as after its grace period.
                          type: boolean
                        seenAt:
                          format: date-time
                          type: string
                      required:
                      - killed
                      - seenAt
                      type: object
                    uid:
                      type: string
                    wasLive:
                      description: The pod was neither finished nor being deleted.
                      type: boolean
                  type: object
                nullable: true
                type: array
            type: object
        required:
        - spec
        title: MigrationResource
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: archives.drover.internal
spec:
  group: drover.internal
  names:
    categories:
    - drover
    kind: Archive
    plural: archives
    singular: archive
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.workload.name
      name: Workload
      priority: null
      type: string
    - jsonPath: .spec.store.url
      name: Store
      priority: null
      type: string
    - jsonPath: .spec.store.name
      name: Named store
      priority: null
      type: string
    - jsonPath: .status.phase
      name: Phase
      priority: null
      type: string
    - jsonPath: .status.archive.receipt.live
      name: Live
      priority: null
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: null
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          Takes one archive of a workload's node-local volumes. Deleting it leaves the
          archive in its store.
        properties:
          spec:
            properties:
              attempt:
                default: 1
                description: Raise it above `status.attempt` to try a failed one again.
                format: int64
                maximum: 1000000.0
                minimum: 1.0
                type: integer
              cancel:
                default: false
                description: End it, and remove what it has written. It has no effect once it has succeeded.
                type: boolean
              consistency:
                description: >-
                  By default, a named store requires one moment, and a store given by its URL
                  gets one where that can be had.
                enum:
                - OneMoment
                - Live
                - null
                nullable: true
                type: string
              exclude:
                description: What to leave out of each volume, in patterns as in .gitignore.
                items:
                  maxLength: 256
                  minLength: 1
                  type: string
                maxItems: 64
                type: array
              hooks:
                description: Whoever sets these needs the right to create pods/exec in the namespace.
                nullable: true
                properties:
                  after:
                    description: It runs whatever has become of the archive, or of Drover.
                    maxLength: 4096
                    minLength: 1
                    nullable: true
                    type: string
                  before:
                    description: The archive fails if this does.
                    maxLength: 4096
                    minLength: 1
                    nullable: true
                    type: string
                  container:
                    description: By default, each pod's first container.
                    maxLength: 63
                    minLength: 1
                    nullable: true
                    type: string
                  timeoutSeconds:
                    description: How long each command may take. The default is 30.
                    format: int64
                    maximum: 3600.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  velero:
                    description: >-
                      Also run the hooks in the pods' pre.hook.backup.velero.io and
                      post.hook.backup.velero.io annotations.
                    type: boolean
                type: object
              pauseBudgetSeconds:
                description: The longest that the workload may be paused at a time. The default is 1.
                format: double
                maximum: 60.0
                minimum: 0.01
                nullable: true
                type: number
              stop:
                default: false
                description: Stop the workload while its files are read, so that all are from one moment.
                type: boolean
              store:
                description: Where archives are kept.
                properties:
                  name:
                    description: A `Store` resource, in place of a URL.
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  secret:
                    description: >-
                      A Secret in the workload's namespace, with S3's `AWS_*` settings. By default,
                      the engine's environment has them.
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  url:
                    description: "`file:///FOLDER` on the engine's disk, or `s3://BUCKET/PREFIX`."
                    maxLength: 1024
                    pattern: ^(file:///.*|s3://[^@:?#]+)$
                    type: string
                type: object
              trackWrites:
                description: >-
                  Read only what was written of large files during the pause. The default is that
                  of moves.
                nullable: true
                type: boolean
              workload:
                description: >-
                  What to archive, in this namespace, with every node-local claim that is tied to
                  it.
                properties:
                  kind:
                    enum:
                    - StatefulSet
                    - Deployment
                    - Pod
                    - PersistentVolumeClaim
                    - MinecraftServer
                    type: string
                  name:
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
            required:
            - store
            - workload
            type: object
            x-kubernetes-validations:
            - message: only cancel and attempt can be changed; create another Archive
              rule: >-
                self.workload == oldSelf.workload && self.store == oldSelf.store && self.stop
                == oldSelf.stop
            - message: a cancel cannot be taken back; create another Archive
              rule: self.cancel || !oldSelf.cancel
          status:
            nullable: true
            properties:
              abandoned:
                description: >-
                  Someone bound a claim to another volume during the switch, so the move cannot
                  be resumed.
                type: boolean
              archive:
                description: The archive that it takes.
                nullable: true
                properties:
                  receipt:
                    properties:
                      cluster:
                        description: What the engine that took it called its cluster.
                        type: string
                      clusterId:
                        description: The UID of that cluster's namespace kube-system.
                        nullable: true
                        type: string
                      excluded:
                        description: The patterns of what was left out.
                        items:
                          type: string
                        type: array
                      format:
                        type: string
                      id:
                        description: Its folder in the store is NAMESPACE/ID.
                        type: string
                      live:
                        description: The workload ran meanwhile, so the files may be from different moments.
                        type: boolean
                      namespace:
                        type: string
                      node:
                        type: string
                      pausedSeconds:
                        description: >-
                          How long a running workload was paused for it. That is 0 if its files were
                          proven to be at rest.
                        format: double
                        nullable: true
                        type: number
                      storeId:
                        description: |-
                          Shared with the archives that were beside it when it was taken. It tells a store from a stand-in at the
                          same URL, such as the bare mount point of its disk.
                        nullable: true
                        type: string
                      takenAt:
                        description: >-
                          The moment that it shows, or else when reading began. Later writes may be
                          missing.
                        format: date-time
                        type: string
                      version:
                        format: int64
                        minimum: 0.0
                        type: integer
                      volumes:
                        items:
                          description: One claim's files, as one tar or as one folder of a restic snapshot.
                          properties:
                            accessModes:
                              items:
                                type: string
                              type: array
                            bytes:
                              description: The size of the tar, or what this archive has added to the repository.
                              format: int64
                              minimum: 0.0
                              type: integer
                            claim:
                              type: string
                            dataBytes:
                              description: Unpacked, less holes.
                              format: int64
                              minimum: 0.0
                              type: integer
                            file:
                              description: The name of the tar, which lies beside the receipt, or of the folder.
                              type: string
                            files:
                              format: int64
                              minimum: 0.0
                              type: integer
                            requestedBytes:
                              format: int64
                              minimum: 0.0
                              type: integer
                            sha256:
                              description: That of the tar, or the id of the snapshot's tree.
                              type: string
                            sourcePath:
                              type: string
                            storageClass:
                              type: string
                          required:
                          - accessModes
                          - bytes
                          - claim
                          - dataBytes
                          - file
                          - files
                          - requestedBytes
                          - sha256
                          - sourcePath
                          - storageClass
                          type: object
                        type: array
                      workload:
                        properties:
                          kind:
                            enum:
                            - StatefulSet
                            - Deployment
                            - Pod
                            - PersistentVolumeClaim
                            - MinecraftServer
                            type: string
                          name:
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                    required:
                    - cluster
                    - format
                    - id
                    - live
                    - namespace
                    - node
                    - takenAt
                    - version
                    - volumes
                    - workload
                    type: object
                  stage:
                    enum:
                    - Packing
                    - Packed
                    - ReadBack
                    - Stored
                    type: string
                required:
                - receipt
                - stage
                type: object
              attempt:
                description: The number of the attempt. It is zero until an engine has seen the move.
                format: int64
                minimum: 0.0
                type: integer
              cleanup:
                description: >-
                  Whether the movers are gone and the workload is unfenced. Only a final phase
                  has this.
                nullable: true
                type: string
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              downSince:
                description: When a change of its pin stopped the workload, ahead of the fence.
                format: date-time
                nullable: true
                type: string
              downtimeSeconds:
                description: The time from the decision to stop until the workload was seen Ready.
                format: double
                nullable: true
                type: number
              edits:
                description: >-
                  The changes of the workload's pin that the move waits for. Once it has turned
                  back, those that undo them.
                items:
                  description: A change to a workload that only its owner may make.
                  properties:
                    change:
                      description: The change as a sentence, for whoever keeps the manifest or the chart's values.
                      type: string
                    command:
                      description: The same with kubectl, unless an operator writes the pod.
                      nullable: true
                      type: string
                  required:
                  - change
                  type: object
                type: array
              ending:
                description: The phase to be entered once the workload is back on the source.
                nullable: true
                type: string
              expectedOutageSeconds:
                format: double
                nullable: true
                type: number
              failure:
                nullable: true
                properties:
                  message:
                    description: The cause, as one sentence.
                    type: string
                  moverLog:
                    description: The last lines that the movers logged.
                    items:
                      type: string
                    type: array
                  reason:
                    type: string
                  remedy:
                    description: The next step, as one sentence.
                    type: string
                  stage:
                    description: The phase in which it happened.
                    enum:
                    - Preparing
                    - Copying
                    - Synced
                    - Stopping
                    - Finishing
                    - Switching
                    - Starting
                    - Succeeded
                    - Failed
                    - Cancelled
                    type: string
                required:
                - message
                - reason
                - remedy
                - stage
                type: object
              felis:
                description: This is present if a platform's operator runs the workload.
                nullable: true
                properties:
                  locked:
                    description: The lock has been seen in place.
                    type: boolean
                  node:
                    description: Its `spec.nodeName`, or empty.
                    type: string
                  record:
                    description: A hash of the platform's own migration record, which names the workload's owner.
                    type: string
                  resume:
                    description: It was running, and is to be started again.
                    type: boolean
                  server:
                    type: string
                  started:
                    description: The time in the maintenance lock.
                    format: date-time
                    type: string
                  uid:
                    type: string
                type: object
              fenced:
                description: >-
                  This is true from the fence until the workload can run again on the source, or
                  the switch is recorded.
                type: boolean
              fromScratch:
                description: >-
                  A failure leaves nothing to go on from, so it lets go of the lock, and a retry
                  begins anew.
                type: boolean
              holdsPods:
                description: >-
                  The workload is pinned, so its own controller may stop it. Its pods have a
                  finalizer for that.
                type: boolean
              imagesPulled:
                description: The workload's images are on the target.
                type: boolean
              message:
                description: What is happening now, as a sentence.
                type: string
              outage:
                nullable: true
                properties:
                  endedAt:
                    description: When the workload was seen Ready again.
                    format: date-time
                    nullable: true
                    type: string
                  startedAt:
                    format: date-time
                    type: string
                  steps:
                    description: The steps that have ended. Once the outage has, they add up to it.
                    items:
                      properties:
                        name:
                          type: string
                        seconds:
                          format: double
                          type: number
                      required:
                      - name
                      - seconds
                      type: object
                    type: array
                required:
                - startedAt
                type: object
              outrun:
                description: >-
                  Passes do not get short enough for the budget, so the move waits for
                  `spec.cutover`.
                type: boolean
              passes:
                description: This attempt's latest passes, oldest first.
                items:
                  description: A finished pass over all of a move's volumes.
                  properties:
                    bytesChanged:
                      format: int64
                      minimum: 0.0
                      type: integer
                    bytesSent:
                      format: int64
                      minimum: 0.0
                      type: integer
                    bytesSkipped:
                      description: >-
                        Data in changed files that was not read, since the tracker had seen no write
                        there.
                      format: int64
                      minimum: 0.0
                      nullable: true
                      type: integer
                    bytesTotal:
                      format: int64
                      minimum: 0.0
                      type: integer
                    endedAt:
                      format: date-time
                      type: string
                    filesChanged:
                      format: int64
                      minimum: 0.0
                      type: integer
                    filesTotal:
                      format: int64
                      minimum: 0.0
                      type: integer
                    kind:
                      enum:
                      - Seed
                      - Copy
                      - ReadBack
                      - Final
                      - Compare
                      - Pack
                      - CheckArchive
                      - Unpack
                      - CheckFiles
                      type: string
                    moment:
                      description: The round that a standby was sealed at.
                      format: date-time
                      nullable: true
                      type: string
                    number:
                      description: Passes are numbered from 1 in each attempt.
                      format: int64
                      minimum: 0.0
                      type: integer
                    seconds:
                      format: double
                      type: number
                    unlimitedSeconds:
                      description: What it would have taken without the rate limit.
                      format: double
                      type: number
                  type: object
                type: array
              phase:
                enum:
                - Preparing
                - Copying
                - Synced
                - Stopping
                - Finishing
                - Switching
                - Starting
                - Succeeded
                - Failed
                - Cancelled
                type: string
              progress:
                description: The progress of the pass that runs, or else of the last one.
                properties:
                  bytesDone:
                    format: int64
                    minimum: 0.0
                    type: integer
                  bytesPerSecond:
                    description: The rate on the wire.
                    format: int64
                    minimum: 0.0
                    type: integer
                  bytesSent:
                    description: Bytes put on the wire by this attempt's finished passes.
                    format: int64
                    minimum: 0.0
                    type: integer
                  bytesTotal:
                    format: int64
                    minimum: 0.0
                    type: integer
                  filesDone:
                    format: int64
                    minimum: 0.0
                    type: integer
                  filesTotal:
                    format: int64
                    minimum: 0.0
                    type: integer
                  kind:
                    enum:
                    - Seed
                    - Copy
                    - ReadBack
                    - Final
                    - Compare
                    - Pack
                    - CheckArchive
                    - Unpack
                    - CheckFiles
                    type: string
                  pass:
                    format: int64
                    minimum: 0.0
                    type: integer
                  passBytesSent:
                    description: Bytes put on the wire by this pass.
                    format: int64
                    minimum: 0.0
                    type: integer
                  secondsLeft:
                    description: The estimated time until this pass ends.
                    format: double
                    nullable: true
                    type: number
                  throughput:
                    description: The rate over the whole attempt, thinned as it grows.
                    items:
                      properties:
                        bytesPerSecond:
                          format: int64
                          minimum: 0.0
                          type: integer
                        seconds:
                          description: Since the attempt began.
                          format: double
                          type: number
                      required:
                      - bytesPerSecond
                      - seconds
                      type: object
                    type: array
                  updatedAt:
                    format: date-time
                    type: string
                type: object
              restoredCopy:
                description: The copy that it restores.
                nullable: true
                properties:
                  id:
                    description: Its volume's name, or its archive's id.
                    type: string
                  moment:
                    description: >-
                      Later writes are not in it. The true copy has none, and neither has one that
                      was never filled.
                    format: date-time
                    nullable: true
                    type: string
                  oneMoment:
                    description: All its files are from that one moment. Otherwise it may be torn.
                    type: boolean
                  place:
                    description: Its node, or its store's URL.
                    type: string
                  role:
                    enum:
                    - "True"
                    - Kept
                    - Staged
                    - Archived
                    - Standby
                    type: string
                  superseded:
                    description: The claim has been restored to other data since, or has begun anew.
                    type: boolean
                required:
                - id
                - oneMoment
                - place
                - role
                - superseded
                type: object
              restoredFrom:
                description: The archive that it restores.
                nullable: true
                properties:
                  cluster:
                    description: What the engine that took it called its cluster.
                    type: string
                  clusterId:
                    description: The UID of that cluster's namespace kube-system.
                    nullable: true
                    type: string
                  excluded:
                    description: The patterns of what was left out.
                    items:
                      type: string
                    type: array
                  format:
                    type: string
                  id:
                    description: Its folder in the store is NAMESPACE/ID.
                    type: string
                  live:
                    description: The workload ran meanwhile, so the files may be from different moments.
                    type: boolean
                  namespace:
                    type: string
                  node:
                    type: string
                  pausedSeconds:
                    description: >-
                      How long a running workload was paused for it. That is 0 if its files were
                      proven to be at rest.
                    format: double
                    nullable: true
                    type: number
                  storeId:
                    description: |-
                      Shared with the archives that were beside it when it was taken. It tells a store from a stand-in at the
                      same URL, such as the bare mount point of its disk.
                    nullable: true
                    type: string
                  takenAt:
                    description: >-
                      The moment that it shows, or else when reading began. Later writes may be
                      missing.
                    format: date-time
                    type: string
                  version:
                    format: int64
                    minimum: 0.0
                    type: integer
                  volumes:
                    items:
                      description: One claim's files, as one tar or as one folder of a restic snapshot.
                      properties:
                        accessModes:
                          items:
                            type: string
                          type: array
                        bytes:
                          description: The size of the tar, or what this archive has added to the repository.
                          format: int64
                          minimum: 0.0
                          type: integer
                        claim:
                          type: string
                        dataBytes:
                          description: Unpacked, less holes.
                          format: int64
                          minimum: 0.0
                          type: integer
                        file:
                          description: The name of the tar, which lies beside the receipt, or of the folder.
                          type: string
                        files:
                          format: int64
                          minimum: 0.0
                          type: integer
                        requestedBytes:
                          format: int64
                          minimum: 0.0
                          type: integer
                        sha256:
                          description: That of the tar, or the id of the snapshot's tree.
                          type: string
                        sourcePath:
                          type: string
                        storageClass:
                          type: string
                      required:
                      - accessModes
                      - bytes
                      - claim
                      - dataBytes
                      - file
                      - files
                      - requestedBytes
                      - sha256
                      - sourcePath
                      - storageClass
                      type: object
                    type: array
                  workload:
                    properties:
                      kind:
                        enum:
                        - StatefulSet
                        - Deployment
                        - Pod
                        - PersistentVolumeClaim
                        - MinecraftServer
                        type: string
                      name:
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - kind
                    - name
                    type: object
                required:
                - cluster
                - format
                - id
                - live
                - namespace
                - node
                - takenAt
                - version
                - volumes
                - workload
                type: object
              sourceNode:
                type: string
              standby:
                description: The standby whose volumes and movers it takes, in place of new ones.
                nullable: true
                properties:
                  epoch:
                    description: The epoch to seal, as it was once this operation had the lock.
                    format: int64
                    minimum: 0.0
                    type: integer
                  name:
                    type: string
                  stem:
                    description: What sets the standby's pods apart.
                    type: string
                  uid:
                    type: string
                required:
                - epoch
                - name
                - stem
                - uid
                type: object
              timeline:
                description: This attempt's phases.
                items:
                  properties:
                    at:
                      format: date-time
                      type: string
                    phase:
                      enum:
                      - Preparing
                      - Copying
                      - Synced
                      - Stopping
                      - Finishing
                      - Switching
                      - Starting
                      - Succeeded
                      - Failed
                      - Cancelled
                      type: string
                  required:
                  - at
                  - phase
                  type: object
                type: array
              tracking:
                description: "This is present if the attempt tracks writes: On, Comparing, Confirmed, Differs or Unconfirmed."
                nullable: true
                type: string
              trueCopy:
                description: Which side holds the data that counts.
                enum:
                - Source
                - Target
                type: string
              verified:
                description: The target has been read back in this attempt.
                type: boolean
              volumes:
                items:
                  description: One claim, and the two volumes between which it moves.
                  properties:
                    bytes:
                      description: The data on the source, as last seen.
                      format: int64
                      minimum: 0.0
                      type: integer
                    claim:
                      type: string
                    claimUid:
                      description: The UID that the claim had before the switch.
                      type: string
                    copiedAt:
                      description: When the last whole pass into the target ended, in any attempt.
                      format: date-time
                      nullable: true
                      type: string
                    fencedVersion:
                      description: >-
                        The source volume's resourceVersion once fenced. An older view of it proves
                        nothing.
                      nullable: true
                      type: string
                    files:
                      description: The entries on the source, where an archive needs their number.
                      format: int64
                      minimum: 0.0
                      nullable: true
                      type: integer
                    movers:
                      description: This attempt's movers. Only a pod recorded here is ever given the program.
                      items:
                        properties:
                          pod:
                            type: string
                          uid:
                            type: string
                        required:
                        - pod
                        - uid
                        type: object
                      type: array
                    newClaim:
                      description: The manifest, as JSON, of the claim that the switch creates.
                      nullable: true
                      type: string
                    restoredVolume:
                      description: The kept or staged copy that a restore reads.
                      nullable: true
                      type: string
                    seedVolume:
                      description: A kept copy on the target node, from which the new volume is filled first.
                      nullable: true
                      type: string
                    sourcePath:
                      type: string
                    sourceVolume:
                      type: string
                    stagingClaim:
                      description: The claim in Drover's namespace for which the target volume is provisioned.
                      type: string
                    targetCapacityBytes:
                      description: The new volume's own capacity. The switch may raise that for a moment.
                      format: int64
                      minimum: 0.0
                      nullable: true
                      type: integer
                    targetClaim:
                      description: The new claim's name, if that differs from the old claim's.
                      nullable: true
                      type: string
                    targetPath:
                      nullable: true
                      type: string
                    targetStorage:
                      description: What one claim gets, if that is not a provisioned volume like its old one.
                      nullable: true
                      properties:
                        className:
                          type: string
                        formerClassName:
                          description: The old volume's class.
                          type: string
                        formerRequestedBytes:
                          description: What the old claim requested.
                          format: int64
                          minimum: 0.0
                          type: integer
                        isStatic:
                          description: The class has no provisioner, so a free volume of it is filled.
                          type: boolean
                        requestedBytes:
                          description: What the new claim requests.
                          format: int64
                          minimum: 0.0
                          type: integer
                        volumeName:
                          description: The only volume that will do.
                          nullable: true
                          type: string
                      type: object
                    targetVolume:
                      nullable: true
                      type: string
                    targetVolumeUid:
                      nullable: true
                      type: string
                  type: object
                type: array
              warnings:
                items:
                  properties:
                    message:
                      description: The cause, as one sentence.
                      type: string
                    reason:
                      type: string
                    remedy:
                      description: The next step, as one sentence.
                      type: string
                  required:
                  - message
                  - reason
                  - remedy
                  type: object
                type: array
              writers:
                description: The pods to stop, listed once the fence held.
                items:
                  description: A pod that had one of the claims when the fence went up.
                  properties:
                    owner:
                      nullable: true
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                      required:
                      - apiVersion
                      - kind
                      - name
                      type: object
                    pod:
                      type: string
                    stop:
                      description: The kubelet's report that a writer has stopped.
                      nullable: true
                      properties:
                        killed:
                          description: It ended by SIGKILL, as after its grace period.
                          type: boolean
                        seenAt:
                          format: date-time
                          type: string
                      required:
                      - killed
                      - seenAt
                      type: object
                    uid:
                      type: string
                    wasLive:
                      description: The pod was neither finished nor being deleted.
                      type: boolean
                  type: object
                nullable: true
                type: array
            type: object
        required:
        - spec
        title: ArchiveResource
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: archiveschedules.drover.internal
spec:
  group: drover.internal
  names:
    categories:
    - drover
    kind: ArchiveSchedule
    plural: archiveschedules
    singular: archiveschedule
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.workload.name
      name: Workload
      priority: null
      type: string
    - jsonPath: .spec.store.url
      name: Store
      priority: null
      type: string
    - jsonPath: .spec.store.name
      name: Named store
      priority: null
      type: string
    - jsonPath: .spec.everySeconds
      name: Every
      priority: null
      type: integer
    - jsonPath: .spec.cron
      name: Cron
      priority: null
      type: string
    - jsonPath: .spec.keep
      name: Keep
      priority: null
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      priority: null
      type: string
    - jsonPath: .status.lastSuccessTime
      name: Last success
      priority: null
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: null
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Creates an Archive of a workload at intervals, and removes the oldest.
        properties:
          spec:
            properties:
              consistency:
                description: >-
                  By default, a named store requires one moment, and a store given by its URL
                  gets one where that can be had.
                enum:
                - OneMoment
                - Live
                - null
                nullable: true
                type: string
              cron:
                description: "In place of an interval: minute, hour, day, month and weekday, as for a CronJob."
                maxLength: 200
                minLength: 1
                nullable: true
                type: string
              everySeconds:
                description: The time from the start of one archive to the start of the next.
                format: int64
                maximum: 1000000000.0
                minimum: 10.0
                nullable: true
                type: integer
              exclude:
                description: What to leave out of each volume, in patterns as in .gitignore.
                items:
                  maxLength: 256
                  minLength: 1
                  type: string
                maxItems: 64
                type: array
              hooks:
                description: Whoever sets these needs the right to create pods/exec in the namespace.
                nullable: true
                properties:
                  after:
                    description: It runs whatever has become of the archive, or of Drover.
                    maxLength: 4096
                    minLength: 1
                    nullable: true
                    type: string
                  before:
                    description: The archive fails if this does.
                    maxLength: 4096
                    minLength: 1
                    nullable: true
                    type: string
                  container:
                    description: By default, each pod's first container.
                    maxLength: 63
                    minLength: 1
                    nullable: true
                    type: string
                  timeoutSeconds:
                    description: How long each command may take. The default is 30.
                    format: int64
                    maximum: 3600.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  velero:
                    description: >-
                      Also run the hooks in the pods' pre.hook.backup.velero.io and
                      post.hook.backup.velero.io annotations.
                    type: boolean
                type: object
              keep:
                description: >-
                  How many of the newest good archives stay. Only those that this schedule took
                  are ever removed.
                format: int64
                maximum: 1000.0
                minimum: 1.0
                type: integer
              keepDaily:
                description: >-
                  Besides those, one archive stays for each of the last so many days that have
                  any.
                format: int64
                maximum: 1000.0
                minimum: 0.0
                type: integer
              keepMonthly:
                format: int64
                maximum: 1000.0
                minimum: 0.0
                type: integer
              keepWeekly:
                format: int64
                maximum: 1000.0
                minimum: 0.0
                type: integer
              pauseBudgetSeconds:
                description: The longest that the workload may be paused at a time. The default is 1.
                format: double
                maximum: 60.0
                minimum: 0.01
                nullable: true
                type: number
              rehearse:
                description: Whoever sets this needs the right to create pods in the namespace.
                nullable: true
                properties:
                  command:
                    description: For `sh -c`, in the first claim's folder. Each claim is at /data/CLAIM.
                    maxLength: 4096
                    minLength: 1
                    type: string
                  everySeconds:
                    description: The default is a week.
                    format: int64
                    maximum: 1000000000.0
                    minimum: 10.0
                    nullable: true
                    type: integer
                  image:
                    description: By default, that of the workload's first container.
                    maxLength: 1024
                    minLength: 1
                    nullable: true
                    type: string
                required:
                - command
                type: object
              selector:
                description: >-
                  In place of a workload. Each one whose controller, pods or claims have these
                  labels gets a schedule of its own.
                nullable: true
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    type: object
                type: object
              stop:
                default: false
                description: Stop the workload for each archive.
                type: boolean
              store:
                description: Where archives are kept.
                properties:
                  name:
                    description: A `Store` resource, in place of a URL.
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  secret:
                    description: >-
                      A Secret in the workload's namespace, with S3's `AWS_*` settings. By default,
                      the engine's environment has them.
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  url:
                    description: "`file:///FOLDER` on the engine's disk, or `s3://BUCKET/PREFIX`."
                    maxLength: 1024
                    pattern: ^(file:///.*|s3://[^@:?#]+)$
                    type: string
                type: object
              timeZone:
                description: The zone of the cron time, and of the days that are kept. The default is UTC.
                maxLength: 64
                minLength: 1
                nullable: true
                type: string
              trackWrites:
                description: >-
                  Read only what was written of large files during the pause. The default is that
                  of moves.
                nullable: true
                type: boolean
              workload:
                nullable: true
                properties:
                  kind:
                    enum:
                    - StatefulSet
                    - Deployment
                    - Pod
                    - PersistentVolumeClaim
                    - MinecraftServer
                    type: string
                  name:
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
            required:
            - keep
            - store
            type: object
            x-kubernetes-validations:
            - message: give either a workload or a selector
              rule: has(self.workload) != has(self.selector)
            - message: give either everySeconds or cron
              rule: has(self.everySeconds) != has(self.cron)
          status:
            default:
              observedGeneration: -1
            description: >-
              How the schedule does, for kubectl and GitOps tools. Drover itself goes by the
              schedule's archives.
            nullable: true
            properties:
              conditions:
                description: >-
                  Ready is True while good archives come on time, and Unknown until the first has
                  ended.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              lastArchive:
                description: The id of the newest good archive that the schedule has taken.
                nullable: true
                type: string
              lastSuccessTime:
                description: When that archive was taken.
                format: date-time
                nullable: true
                type: string
              message:
                type: string
              observedGeneration:
                description: The generation of the spec that this status is about.
                format: int64
                type: integer
              rehearsal:
                nullable: true
                properties:
                  archive:
                    description: The id of the archive that was restored.
                    type: string
                  generation:
                    description: The generation of the spec that it ran under.
                    format: int64
                    type: integer
                  lastPassedTime:
                    format: date-time
                    nullable: true
                    type: string
                  message:
                    description: Why it failed.
                    type: string
                  passed:
                    type: boolean
                  time:
                    format: date-time
                    type: string
                required:
                - archive
                - generation
                - message
                - passed
                - time
                type: object
            type: object
        required:
        - spec
        title: ScheduleResource
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stores.drover.internal
spec:
  group: drover.internal
  names:
    categories:
    - drover
    kind: Store
    plural: stores
    singular: store
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.url
      name: URL
      priority: null
      type: string
    - jsonPath: .spec.default
      name: Default
      priority: null
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      priority: null
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: null
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A place for archives, with a restic repository for each namespace. Deleting it
          leaves them there.
        properties:
          spec:
            properties:
              default:
                default: false
                description: Commands and dialogs use it unless they are given another.
                type: boolean
              namespaces:
                description: The namespaces that may use it. Without the field, all may.
                items:
                  type: string
                nullable: true
                type: array
              passwordSecret:
                description: A Secret in drover-system with the key `password`.
                maxLength: 253
                minLength: 1
                type: string
              secret:
                description: >-
                  A Secret in drover-system with S3's `AWS_*` settings. By default, the engine's
                  environment has them.
                maxLength: 253
                minLength: 1
                nullable: true
                type: string
              url:
                description: "`file:///FOLDER` on the engine's disk, or `s3://BUCKET/PREFIX`."
                maxLength: 1024
                pattern: ^(file:///.*|s3://[^@:?#]+)$
                type: string
            required:
            - passwordSecret
            - url
            type: object
            x-kubernetes-validations:
            - message: the URL cannot be changed; add another Store
              rule: self.url == oldSelf.url
          status:
            default:
              observedGeneration: -1
            description: What the engine found when it last tried the store.
            nullable: true
            properties:
              conditions:
                description: >-
                  Ready is True if the store takes writes, and its password opens every
                  repository in it.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              message:
                type: string
              observedGeneration:
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: StoreResource
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: standbys.drover.internal
spec:
  group: drover.internal
  names:
    categories:
    - drover
    kind: Standby
    plural: standbys
    singular: standby
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.workload.name
      name: Workload
      priority: null
      type: string
    - jsonPath: .status.sourceNode
      name: Source
      priority: null
      type: string
    - jsonPath: .status.node
      name: Node
      priority: null
      type: string
    - jsonPath: .status.phase
      name: Phase
      priority: null
      type: string
    - jsonPath: .status.lastRound.moment
      name: Last round
      priority: null
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: null
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          Keeps a copy of a workload's volumes on another node, at one recent moment. It
          is asynchronous, and no backup.
        properties:
          spec:
            properties:
              everySeconds:
                default: 5
                description: The time from the start of one round to that of the next.
                format: int64
                maximum: 3600.0
                minimum: 1.0
                type: integer
              failoverWithinSeconds:
                description: >-
                  Fail over without an admin once the source node is silent and has the
                  out-of-service taint, if the standby is at most so old.
                format: int64
                maximum: 1000000000.0
                minimum: 1.0
                nullable: true
                type: integer
              node:
                description: The node that keeps it, unless the roles have been swapped.
                maxLength: 253
                minLength: 1
                type: string
              pauseBudgetSeconds:
                description: >-
                  How long a round may pause the workload. The default is 1, and a liveness
                  probe's timeout cuts it.
                format: double
                maximum: 60.0
                minimum: 0.01
                nullable: true
                type: number
              swapRoles:
                description: >-
                  While the workload is on `node`, keep the standby where it came from. After a
                  move, its old volume becomes the standby.
                type: boolean
              trackWrites:
                description: >-
                  Read only what was written of large files. The default is the label
                  `drover.internal/track-writes` on Drover's namespace.
                nullable: true
                type: boolean
              workload:
                description: >-
                  What to keep a standby of, in this namespace, with every node-local claim that
                  is tied to it.
                properties:
                  kind:
                    enum:
                    - StatefulSet
                    - Deployment
                    - Pod
                    - PersistentVolumeClaim
                    - MinecraftServer
                    type: string
                  name:
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
            required:
            - node
            - workload
            type: object
            x-kubernetes-validations:
            - message: the workload cannot be changed; create another Standby
              rule: self.workload == oldSelf.workload
          status:
            default:
              observedGeneration: -1
            nullable: true
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              discardsVolumes:
                description: >-
                  Its present volumes are being let go of. This says whether they are then
                  discarded.
                nullable: true
                type: boolean
              imagesPulled:
                type: boolean
              incarnation:
                description: It counts the sets of volumes that it has had.
                format: int64
                minimum: 0.0
                type: integer
              lastRound:
                description: >-
                  This is written every 20 seconds, and only while an engine runs. So the standby
                  may be newer.
                nullable: true
                properties:
                  bytes:
                    description: The data of each volume.
                    items:
                      format: int64
                      minimum: 0.0
                      type: integer
                    type: array
                  bytesSent:
                    format: int64
                    minimum: 0.0
                    type: integer
                  moment:
                    description: It has every write from before this time.
                    format: date-time
                    type: string
                  number:
                    format: int64
                    minimum: 0.0
                    type: integer
                  pausedSeconds:
                    description: A workload at rest is not paused.
                    format: double
                    nullable: true
                    type: number
                  untracked:
                    description: Why files were read in full, although their writes were to be tracked.
                    nullable: true
                    type: string
                type: object
              message:
                type: string
              node:
                description: Where it is kept. After a swap of roles, that is not `spec.node`.
                type: string
              observedGeneration:
                format: int64
                type: integer
              phase:
                enum:
                - Ready
                - Preparing
                - Filling
                - Behind
                - Promoted
                type: string
              problem:
                description: What holds it up.
                nullable: true
                properties:
                  message:
                    description: The cause, as one sentence.
                    type: string
                  reason:
                    type: string
                  remedy:
                    description: The next step, as one sentence.
                    type: string
                required:
                - message
                - reason
                - remedy
                type: object
              promotedBy:
                description: The migration that has made its last volumes the true copy.
                nullable: true
                type: string
              sourceNode:
                type: string
              volumes:
                items:
                  description: One claim, and the two volumes between which it moves.
                  properties:
                    bytes:
                      description: The data on the source, as last seen.
                      format: int64
                      minimum: 0.0
                      type: integer
                    claim:
                      type: string
                    claimUid:
                      description: The UID that the claim had before the switch.
                      type: string
                    copiedAt:
                      description: When the last whole pass into the target ended, in any attempt.
                      format: date-time
                      nullable: true
                      type: string
                    fencedVersion:
                      description: >-
                        The source volume's resourceVersion once fenced. An older view of it proves
                        nothing.
                      nullable: true
                      type: string
                    files:
                      description: The entries on the source, where an archive needs their number.
                      format: int64
                      minimum: 0.0
                      nullable: true
                      type: integer
                    movers:
                      description: This attempt's movers. Only a pod recorded here is ever given the program.
                      items:
                        properties:
                          pod:
                            type: string
                          uid:
                            type: string
                        required:
                        - pod
                        - uid
                        type: object
                      type: array
                    newClaim:
                      description: The manifest, as JSON, of the claim that the switch creates.
                      nullable: true
                      type: string
                    restoredVolume:
                      description: The kept or staged copy that a restore reads.
                      nullable: true
                      type: string
                    seedVolume:
                      description: A kept copy on the target node, from which the new volume is filled first.
                      nullable: true
                      type: string
                    sourcePath:
                      type: string
                    sourceVolume:
                      type: string
                    stagingClaim:
                      description: The claim in Drover's namespace for which the target volume is provisioned.
                      type: string
                    targetCapacityBytes:
                      description: The new volume's own capacity. The switch may raise that for a moment.
                      format: int64
                      minimum: 0.0
                      nullable: true
                      type: integer
                    targetClaim:
                      description: The new claim's name, if that differs from the old claim's.
                      nullable: true
                      type: string
                    targetPath:
                      nullable: true
                      type: string
                    targetStorage:
                      description: What one claim gets, if that is not a provisioned volume like its old one.
                      nullable: true
                      properties:
                        className:
                          type: string
                        formerClassName:
                          description: The old volume's class.
                          type: string
                        formerRequestedBytes:
                          description: What the old claim requested.
                          format: int64
                          minimum: 0.0
                          type: integer
                        isStatic:
                          description: The class has no provisioner, so a free volume of it is filled.
                          type: boolean
                        requestedBytes:
                          description: What the new claim requests.
                          format: int64
                          minimum: 0.0
                          type: integer
                        volumeName:
                          description: The only volume that will do.
                          nullable: true
                          type: string
                      type: object
                    targetVolume:
                      nullable: true
                      type: string
                    targetVolumeUid:
                      nullable: true
                      type: string
                  type: object
                type: array
              wholeAt:
                description: >-
                  The volumes were a kept copy of this moment, which the receiver has yet to
                  record.
                format: date-time
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: StandbyResource
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nfsvolumes.drover.internal
spec:
  group: drover.internal
  names:
    categories:
    - drover
    kind: NFSVolume
    plural: nfsvolumes
    shortNames:
    - nfsv
    singular: nfsvolume
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.server
      name: Server
      priority: null
      type: string
    - jsonPath: .spec.path
      name: Path
      priority: null
      type: string
    - jsonPath: .spec.capacity
      name: Capacity
      priority: null
      type: string
    - jsonPath: .status.phase
      name: Phase
      priority: null
      type: string
    - jsonPath: .status.volume
      name: Volume
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: null
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A folder on an NFS server, as a claim of the same name.
        properties:
          spec:
            properties:
              accessModes:
                default:
                - ReadWriteMany
                items:
                  enum:
                  - ReadWriteMany
                  - ReadOnlyMany
                  - ReadWriteOnce
                  - ReadWriteOncePod
                  type: string
                maxItems: 4
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: cannot have ReadWriteOncePod beside another mode
                  rule: size(self) == 1 || !('ReadWriteOncePod' in self)
              capacity:
                description: The size that the claim shows, such as 100Gi. NFS does not enforce it.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a size above zero, as in 100Gi
                  rule: "type(self) == int ? self > 0 : self.matches('^[0-9]{1,18}([.][0-9]{1,9})?(k|[MGTPE]|[KMGTPE]i)?$') && self.matches('[1-9]')"
              mountOptions:
                description: >-
                  Mount options, such as nfsvers=4.1. A change reaches the pods that start after
                  it.
                items:
                  maxLength: 256
                  minLength: 1
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-validations:
                - message: cannot have a space in an option
                  rule: self.all(option, !option.contains(' '))
              path:
                description: The exported folder, from the server's root.
                maxLength: 4096
                type: string
                x-kubernetes-validations:
                - message: must start with a slash, as in /exports/photos
                  rule: self.startsWith('/')
              readOnly:
                default: false
                type: boolean
              server:
                description: The server's host name or address.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be a host name or an address, with no port or path
                  rule: >-
                    self.matches('^([A-Za-z0-9][-A-Za-z0-9_.]*|[[]?[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*[]]?)$')
            required:
            - capacity
            - path
            - server
            type: object
          status:
            nullable: true
            properties:
              bound:
                description: >-
                  Whether the claim and the volume are bound, even if a change has yet to reach
                  them.
                type: boolean
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              message:
                type: string
              observedGeneration:
                format: int64
                type: integer
              phase:
                description: >-
                  Bound when the claim and the volume are as declared, and bound to each other.
                  The server is not contacted.
                enum:
                - Pending
                - Bound
                - Replacing
                - Conflict
                - Failed
                - Deleting
                type: string
              reason:
                description: A code for programs.
                type: string
              volume:
                description: The name of the PersistentVolume.
                type: string
              waitingFor:
                description: The pods that a replacement or the deletion waits for.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: NfsVolumeResource
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: microservices.drover.internal
spec:
  group: drover.internal
  names:
    categories:
    - drover
    kind: Microservice
    plural: microservices
    shortNames:
    - msvc
    singular: microservice
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.kind
      name: Kind
      priority: null
      type: string
    - jsonPath: .status.replicas
      name: Wanted
      priority: null
      type: integer
    - jsonPath: .status.readyReplicas
      name: Ready
      priority: null
      type: integer
    - jsonPath: .status.condition
      name: Condition
      priority: null
      type: string
    - jsonPath: .status.reason
      name: Reason
      priority: null
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: null
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A Deployment, StatefulSet or CloneSet of the same name, with a placement.
        properties:
          spec:
            description: Exactly one of `deployment`, `statefulSet` and `cloneSet` is given.
            properties:
              cloneSet:
                description: >-
                  The spec of an OpenKruise CloneSet. It needs no selector, and its replicas
                  default to 1.
                properties:
                  replicas:
                    format: int64
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                  template:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - template
                type: object
                x-kubernetes-preserve-unknown-fields: true
              deployment:
                description: The spec of a Deployment. It needs no selector, and its replicas default to 1.
                properties:
                  replicas:
                    format: int64
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                  template:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - template
                type: object
                x-kubernetes-preserve-unknown-fields: true
              placement:
                nullable: true
                properties:
                  exclusive:
                    description: "What each pod has alone on its node: a host port such as 9091 or port-udp-53, or else a group of any name."
                    items:
                      x-kubernetes-int-or-string: true
                    type: array
                  network:
                    description: Whose network the pods use. The default is pod.
                    enum:
                    - pod
                    - host
                    - null
                    nullable: true
                    type: string
                  priority:
                    description: >-
                      Selects the PriorityClass drover-priority-N, unless the template names one.
                      Drover does not create it.
                    format: int64
                    nullable: true
                    type: integer
                type: object
              statefulSet:
                description: The spec of a StatefulSet. It needs no selector, and its replicas default to 1.
                properties:
                  replicas:
                    format: int64
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                  template:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - template
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-validations:
            - message: needs exactly one of deployment, statefulSet and cloneSet
              rule: "[has(self.deployment), has(self.statefulSet), has(self.cloneSet)].exists_one(given, given)"
          status:
            nullable: true
            properties:
              childGeneration:
                description: >-
                  The child's generation when it was last applied. A later one was changed by
                  someone else.
                format: int64
                type: integer
              condition:
                description: >-
                  Available once the child has observed the wanted revision, and all its replicas
                  are updated and ready.
                enum:
                - Progressing
                - Available
                - Failure
                - Unknown
                type: string
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              kind:
                enum:
                - Deployment
                - StatefulSet
                - CloneSet
                - null
                nullable: true
                type: string
              message:
                type: string
              observedGeneration:
                format: int64
                type: integer
              readyReplicas:
                format: int64
                minimum: 0.0
                type: integer
              reason:
                description: A code for programs.
                type: string
              replicas:
                description: How many are wanted.
                format: int64
                minimum: 0.0
                type: integer
              revision:
                description: The hash of the wanted child.
                type: string
              updatedReplicas:
                format: int64
                minimum: 0.0
                type: integer
            type: object
        required:
        - spec
        title: MicroserviceResource
        type: object
    served: true
    storage: true
    subresources:
      status: {}
