---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: rolloutorchestrators.rollout.settle.dev
spec:
  group: rollout.settle.dev
  names:
    categories:
    - settle
    kind: RolloutOrchestrator
    listKind: RolloutOrchestratorList
    plural: rolloutorchestrators
    shortNames:
    - ro
    singular: rolloutorchestrator
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.writtenSplit
      name: Traffic
      type: string
    - jsonPath: .status.replicas
      name: Replicas
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: RolloutOrchestrator moves a route's traffic to a target split
          in stages.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: RolloutOrchestratorSpec says where the traffic should end
              up.
            properties:
              initialRevisions:
                description: |-
                  InitialRevisions is the split to start from, until the status has one.
                  By default it is the router's.
                items:
                  description: |-
                    TargetRevision is one entry of a split. A revision may have several, one for
                    each tag, and its share is their sum.
                  properties:
                    configurationName:
                      description: ConfigurationName names the Knative Configuration
                        that made the revision.
                      type: string
                    direction:
                      description: Direction is up, down or stay. It is set in a stage.
                      type: string
                    latestRevision:
                      description: LatestRevision makes the entry follow a Knative
                        Service's newest Revision.
                      type: boolean
                    maxScale:
                      description: MaxScale is the most pods that the revision may
                        have. 0 is unbounded.
                      format: int32
                      minimum: 0
                      type: integer
                    minScale:
                      description: MinScale is the fewest pods with which the revision
                        carries all traffic.
                      format: int32
                      minimum: 0
                      type: integer
                    percent:
                      description: |-
                        Percent is the entry's share of the traffic. By default it is 0, or 100
                        in a sole entry.
                      format: int64
                      maximum: 100
                      minimum: 0
                      type: integer
                    revisionName:
                      description: RevisionName names a Knative Revision, or a Deployment
                        and its Service.
                      type: string
                    tag:
                      description: Tag gives the revision an address of its own, in
                        Knative.
                      type: string
                    targetReplicas:
                      description: |-
                        TargetReplicas is how many pods the revision has when the stage ends.
                        It is set in a stage.
                      format: int32
                      type: integer
                    url:
                      description: URL is that address.
                      type: string
                  type: object
                maxItems: 256
                type: array
              replicas:
                description: |-
                  Replicas is how many pods carry the whole load. It may change at any
                  time. By default it is how many were requested when the rollout began.
                format: int32
                minimum: 0
                type: integer
              rolloutStrategy:
                description: |-
                  RolloutStrategy is availability or resourceUtil. It overrides the
                  annotations and the ConfigMap.
                type: string
              routeRef:
                description: |-
                  RouteRef names the router. By default it is the Knative Service with the
                  orchestrator's own name.
                properties:
                  kind:
                    description: Kind is HTTPRoute, of the Gateway API, or Service,
                      of Knative Serving.
                    enum:
                    - HTTPRoute
                    - Service
                    type: string
                  name:
                    description: Name is the router's name.
                    minLength: 1
                    type: string
                  sectionName:
                    description: SectionName names one rule of an HTTPRoute that has
                      several.
                    type: string
                required:
                - kind
                - name
                type: object
              targetRevisions:
                description: TargetRevisions is the split to reach. Its percents sum
                  to 100.
                items:
                  description: |-
                    TargetRevision is one entry of a split. A revision may have several, one for
                    each tag, and its share is their sum.
                  properties:
                    configurationName:
                      description: ConfigurationName names the Knative Configuration
                        that made the revision.
                      type: string
                    direction:
                      description: Direction is up, down or stay. It is set in a stage.
                      type: string
                    latestRevision:
                      description: LatestRevision makes the entry follow a Knative
                        Service's newest Revision.
                      type: boolean
                    maxScale:
                      description: MaxScale is the most pods that the revision may
                        have. 0 is unbounded.
                      format: int32
                      minimum: 0
                      type: integer
                    minScale:
                      description: MinScale is the fewest pods with which the revision
                        carries all traffic.
                      format: int32
                      minimum: 0
                      type: integer
                    percent:
                      description: |-
                        Percent is the entry's share of the traffic. By default it is 0, or 100
                        in a sole entry.
                      format: int64
                      maximum: 100
                      minimum: 0
                      type: integer
                    revisionName:
                      description: RevisionName names a Knative Revision, or a Deployment
                        and its Service.
                      type: string
                    tag:
                      description: Tag gives the revision an address of its own, in
                        Knative.
                      type: string
                    targetReplicas:
                      description: |-
                        TargetReplicas is how many pods the revision has when the stage ends.
                        It is set in a stage.
                      format: int32
                      type: integer
                    url:
                      description: URL is that address.
                      type: string
                  type: object
                maxItems: 256
                minItems: 1
                type: array
            required:
            - targetRevisions
            type: object
          status:
            description: RolloutOrchestratorStatus is all that the planner remembers
              between two calls.
            properties:
              abortReason:
                description: AbortReason is set from an abort until the target's split
                  changes.
                type: string
              conditions:
                description: |-
                  Conditions are Ready, StageScaleUpReady, StageScaleDownReady, StageReady
                  and LastStageReady.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              confirmedAt:
                description: ConfirmedAt is when the router was first seen to serve
                  that split.
                format: date-time
                type: string
              finished:
                description: Finished means that replicas are left alone until the
                  spec changes.
                type: boolean
              finishedStages:
                description: FinishedStages counts the stages of this rollout that
                  have ended.
                format: int32
                type: integer
              initialRevisions:
                description: InitialRevisions is where this rollout began, and where
                  an abort leads.
                items:
                  description: |-
                    TargetRevision is one entry of a split. A revision may have several, one for
                    each tag, and its share is their sum.
                  properties:
                    configurationName:
                      description: ConfigurationName names the Knative Configuration
                        that made the revision.
                      type: string
                    direction:
                      description: Direction is up, down or stay. It is set in a stage.
                      type: string
                    latestRevision:
                      description: LatestRevision makes the entry follow a Knative
                        Service's newest Revision.
                      type: boolean
                    maxScale:
                      description: MaxScale is the most pods that the revision may
                        have. 0 is unbounded.
                      format: int32
                      minimum: 0
                      type: integer
                    minScale:
                      description: MinScale is the fewest pods with which the revision
                        carries all traffic.
                      format: int32
                      minimum: 0
                      type: integer
                    percent:
                      description: |-
                        Percent is the entry's share of the traffic. By default it is 0, or 100
                        in a sole entry.
                      format: int64
                      maximum: 100
                      minimum: 0
                      type: integer
                    revisionName:
                      description: RevisionName names a Knative Revision, or a Deployment
                        and its Service.
                      type: string
                    tag:
                      description: Tag gives the revision an address of its own, in
                        Knative.
                      type: string
                    targetReplicas:
                      description: |-
                        TargetReplicas is how many pods the revision has when the stage ends.
                        It is set in a stage.
                      format: int32
                      type: integer
                    url:
                      description: URL is that address.
                      type: string
                  type: object
                type: array
              observedGeneration:
                description: ObservedGeneration is the generation that the status
                  speaks of.
                format: int64
                type: integer
              replicas:
                description: Replicas is how many pods carry the whole load in this
                  rollout.
                format: int32
                type: integer
              revisions:
                description: |-
                  Revisions are those whose pods count against the budget. One that has
                  left every split stays here until its pods are gone.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              stageRevisionStatus:
                description: StageRevisionStatus is the last split that the router
                  confirmed.
                items:
                  description: |-
                    TargetRevision is one entry of a split. A revision may have several, one for
                    each tag, and its share is their sum.
                  properties:
                    configurationName:
                      description: ConfigurationName names the Knative Configuration
                        that made the revision.
                      type: string
                    direction:
                      description: Direction is up, down or stay. It is set in a stage.
                      type: string
                    latestRevision:
                      description: LatestRevision makes the entry follow a Knative
                        Service's newest Revision.
                      type: boolean
                    maxScale:
                      description: MaxScale is the most pods that the revision may
                        have. 0 is unbounded.
                      format: int32
                      minimum: 0
                      type: integer
                    minScale:
                      description: MinScale is the fewest pods with which the revision
                        carries all traffic.
                      format: int32
                      minimum: 0
                      type: integer
                    percent:
                      description: |-
                        Percent is the entry's share of the traffic. By default it is 0, or 100
                        in a sole entry.
                      format: int64
                      maximum: 100
                      minimum: 0
                      type: integer
                    revisionName:
                      description: RevisionName names a Knative Revision, or a Deployment
                        and its Service.
                      type: string
                    tag:
                      description: Tag gives the revision an address of its own, in
                        Knative.
                      type: string
                    targetReplicas:
                      description: |-
                        TargetReplicas is how many pods the revision has when the stage ends.
                        It is set in a stage.
                      format: int32
                      type: integer
                    url:
                      description: URL is that address.
                      type: string
                  type: object
                type: array
              stageTargetRevisions:
                description: StageTargetRevisions is the split that the open stage
                  leads to.
                items:
                  description: |-
                    TargetRevision is one entry of a split. A revision may have several, one for
                    each tag, and its share is their sum.
                  properties:
                    configurationName:
                      description: ConfigurationName names the Knative Configuration
                        that made the revision.
                      type: string
                    direction:
                      description: Direction is up, down or stay. It is set in a stage.
                      type: string
                    latestRevision:
                      description: LatestRevision makes the entry follow a Knative
                        Service's newest Revision.
                      type: boolean
                    maxScale:
                      description: MaxScale is the most pods that the revision may
                        have. 0 is unbounded.
                      format: int32
                      minimum: 0
                      type: integer
                    minScale:
                      description: MinScale is the fewest pods with which the revision
                        carries all traffic.
                      format: int32
                      minimum: 0
                      type: integer
                    percent:
                      description: |-
                        Percent is the entry's share of the traffic. By default it is 0, or 100
                        in a sole entry.
                      format: int64
                      maximum: 100
                      minimum: 0
                      type: integer
                    revisionName:
                      description: RevisionName names a Knative Revision, or a Deployment
                        and its Service.
                      type: string
                    tag:
                      description: Tag gives the revision an address of its own, in
                        Knative.
                      type: string
                    targetReplicas:
                      description: |-
                        TargetReplicas is how many pods the revision has when the stage ends.
                        It is set in a stage.
                      format: int32
                      type: integer
                    url:
                      description: URL is that address.
                      type: string
                  type: object
                type: array
              targetFinishTime:
                description: TargetFinishTime is when the present wait counts as timed
                  out.
                format: date-time
                type: string
              targetRevisions:
                description: TargetRevisions is the spec's target, with every revision
                  named.
                items:
                  description: |-
                    TargetRevision is one entry of a split. A revision may have several, one for
                    each tag, and its share is their sum.
                  properties:
                    configurationName:
                      description: ConfigurationName names the Knative Configuration
                        that made the revision.
                      type: string
                    direction:
                      description: Direction is up, down or stay. It is set in a stage.
                      type: string
                    latestRevision:
                      description: LatestRevision makes the entry follow a Knative
                        Service's newest Revision.
                      type: boolean
                    maxScale:
                      description: MaxScale is the most pods that the revision may
                        have. 0 is unbounded.
                      format: int32
                      minimum: 0
                      type: integer
                    minScale:
                      description: MinScale is the fewest pods with which the revision
                        carries all traffic.
                      format: int32
                      minimum: 0
                      type: integer
                    percent:
                      description: |-
                        Percent is the entry's share of the traffic. By default it is 0, or 100
                        in a sole entry.
                      format: int64
                      maximum: 100
                      minimum: 0
                      type: integer
                    revisionName:
                      description: RevisionName names a Knative Revision, or a Deployment
                        and its Service.
                      type: string
                    tag:
                      description: Tag gives the revision an address of its own, in
                        Knative.
                      type: string
                    targetReplicas:
                      description: |-
                        TargetReplicas is how many pods the revision has when the stage ends.
                        It is set in a stage.
                      format: int32
                      type: integer
                    url:
                      description: URL is that address.
                      type: string
                  type: object
                type: array
              writtenSplit:
                additionalProperties:
                  format: int64
                  type: integer
                description: WrittenSplit is the percent of each revision that the
                  router was given.
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
