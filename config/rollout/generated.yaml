# Copied from config/crd and config/rbac by "make generate". DO NOT EDIT.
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
              additionalRouteRefs:
                description: |-
                  AdditionalRouteRefs name further rules of HTTPRoutes, which are given the
                  same weights as RouteRef's.
                items:
                  description: RouteRef names a router in the orchestrator's namespace.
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
                      description: SectionName names one rule of an HTTPRoute that
                        has several.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-validations:
                - message: each must be of kind HTTPRoute
                  rule: self.all(r, r.kind == 'HTTPRoute')
              analysis:
                description: Analysis judges each stage, and aborts a rollout that
                  fails.
                properties:
                  abortInStages:
                    description: |-
                      AbortInStages makes a rollout whose metrics fail go back as its old pods
                      start. By default all traffic goes back at once, to however few they are.
                    type: boolean
                  failureLimit:
                    description: |-
                      FailureLimit is how many measurements of a rollout may fail without
                      aborting it. A new revision that loses all its ready pods counts as one.
                    format: int32
                    minimum: 0
                    type: integer
                  interval:
                    description: Interval is the time between measurements. The default
                      is 15s.
                    pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                    type: string
                  keepOnTimeout:
                    description: KeepOnTimeout makes a stage that times out wait instead
                      of aborting.
                    type: boolean
                  metrics:
                    description: |-
                      Metrics are measured from the first stage's traffic to the end of the last
                      stage, during a hold too.
                    items:
                      description: |-
                        Metric is a query with the bounds that all of its values must keep to. No
                        data, NaN and an error neither pass nor fail, so the stage waits.
                      properties:
                        max:
                          description: Max is the highest value that passes.
                          type: number
                        min:
                          description: Min is the lowest value that passes.
                          type: number
                        name:
                          description: Name is shown in the status.
                          maxLength: 63
                          minLength: 1
                          type: string
                        query:
                          description: |-
                            Query is PromQL. Inside its strings, $revision, $namespace and
                            $orchestrator stand for those names, which match only themselves.
                          maxLength: 8192
                          type: string
                      required:
                      - name
                      - query
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  pause:
                    description: |-
                      Pause is how long every stage pauses. It should cover the queries' ranges.
                      The default is 1m if there are metrics, and otherwise none.
                    pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                    type: string
                  pauses:
                    description: Pauses are longer ones, at given shares of the traffic.
                    items:
                      description: Pause ends a stage at a share of the traffic, and
                        makes it wait there.
                      properties:
                        duration:
                          description: Duration is how long the stage waits.
                          pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                          type: string
                        percent:
                          description: Percent is the share of the revision that is
                            gaining traffic.
                          format: int64
                          maximum: 100
                          minimum: 1
                          type: integer
                      required:
                      - duration
                      - percent
                      type: object
                    maxItems: 100
                    type: array
                type: object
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
                  time, and an autoscaler may set it. By default it is how many were
                  requested when the rollout began.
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
              sharedBudget:
                description: SharedBudget makes the rollout take turns with others
                  for its extra pods.
                properties:
                  name:
                    description: Name is the same in all orchestrators that share
                      the budget.
                    maxLength: 63
                    minLength: 1
                    type: string
                  pods:
                    description: |-
                      Pods is how many pods they may have between them, beyond those that each
                      has when it is not rolling out. Give them all the same figure.
                    format: int32
                    minimum: 1
                    type: integer
                required:
                - name
                - pods
                type: object
              targetRevisions:
                description: |-
                  TargetRevisions is the split to reach. Its percents sum to 100. It is
                  left out if WorkloadRef is set.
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
                nullable: true
                type: array
              workloadRef:
                description: |-
                  WorkloadRef names an ordinary Deployment to take over. Each change of its
                  template becomes a revision, and the target.
                properties:
                  name:
                    description: Name is the Deployment's name.
                    maxLength: 63
                    minLength: 1
                    type: string
                  serviceName:
                    description: |-
                      ServiceName names the Service through which the routes reach the
                      Deployment's pods. By default it is Name.
                    maxLength: 63
                    type: string
                required:
                - name
                type: object
            type: object
            x-kubernetes-validations:
            - message: set either targetRevisions or workloadRef
              rule: has(self.targetRevisions) != has(self.workloadRef)
            - message: 'workloadRef cannot be changed: delete the orchestrator, which
                hands the Deployment back'
              rule: '!has(oldSelf.workloadRef) || has(self.workloadRef) && self.workloadRef
                == oldSelf.workloadRef'
            - message: workloadRef and additionalRouteRefs need a routeRef of kind
                HTTPRoute
              rule: '!has(self.workloadRef) && !has(self.additionalRouteRefs) || has(self.routeRef)
                && self.routeRef.kind == ''HTTPRoute'''
          status:
            description: RolloutOrchestratorStatus is all that the planner remembers
              between two calls.
            properties:
              abortReason:
                description: AbortReason is set from an abort until the target's split
                  changes.
                type: string
              analysis:
                description: Analysis is how far the spec's analysis has come in this
                  rollout.
                properties:
                  failures:
                    description: Failures counts the measurements that have failed.
                    format: int32
                    type: integer
                  healthy:
                    description: Healthy means that every metric passed then.
                    type: boolean
                  measuredAt:
                    description: MeasuredAt is when the last measurement began, or
                      else the analysis.
                    format: date-time
                    type: string
                  message:
                    description: Message says which did not, and why.
                    type: string
                  passed:
                    additionalProperties:
                      format: int64
                      type: integer
                    description: Passed is the last split that passed.
                    type: object
                  since:
                    description: Since is when its pause began.
                    format: date-time
                    type: string
                  split:
                    additionalProperties:
                      format: int64
                      type: integer
                    description: Split is the split that is being judged.
                    type: object
                required:
                - measuredAt
                type: object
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
                description: |-
                  InitialRevisions is the last target that was reached, or else the split
                  that the orchestrator found. An abort leads there.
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
              rescueReason:
                description: |-
                  RescueReason says why traffic was moved outside any stage. It is set until
                  the revisions that took the traffic have their pods.
                type: string
              revisions:
                description: |-
                  Revisions are those whose pods count against the budget. One that has
                  left every split stays here until its pods are gone.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              selector:
                description: Selector selects the pods of all revisions, for an autoscaler.
                type: string
              stageRevisionStatus:
                description: |-
                  StageRevisionStatus is the last split that the router confirmed, or that
                  a rescue has put in its place.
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
              turn:
                description: Turn is what the rollout holds and wants of its shared
                  budget.
                properties:
                  granted:
                    description: Granted means that the open stage may start its pods.
                    type: boolean
                  pods:
                    description: Pods is how many of the budget's pods it has, or
                      has been promised.
                    format: int32
                    type: integer
                  since:
                    description: Since is its place in the queue.
                    format: date-time
                    type: string
                  wanted:
                    description: Wanted is how many pods it is waiting to have, those
                      in Pods included.
                    format: int32
                    type: integer
                type: object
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
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: settle-rollout
rules:
- apiGroups:
  - ""
  resourceNames:
  - config-rolloutorchestrator
  resources:
  - configmaps
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - resourcequotas
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - apps
  resources:
  - deployments/scale
  verbs:
  - update
- apiGroups:
  - apps
  resources:
  - replicasets
  verbs:
  - delete
  - list
- apiGroups:
  - autoscaling
  resources:
  - horizontalpodautoscalers
  verbs:
  - list
  - watch
- apiGroups:
  - autoscaling.settle.dev
  resources:
  - effectivehorizontalpodautoscalers
  verbs:
  - list
  - watch
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - list
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - httproutes
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - rollout.settle.dev
  resources:
  - rolloutorchestrators
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - rollout.settle.dev
  resources:
  - rolloutorchestrators/status
  verbs:
  - update
- apiGroups:
  - serving.knative.dev
  resources:
  - revisions
  - services
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - serving.knative.dev
  resources:
  - routes
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: settle-rollout-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [rollout.settle.dev]
  resources: [rolloutorchestrators, rolloutorchestrators/scale, rolloutorchestrators/status]
  verbs: [get, list, watch]
---
# An analysis runs any query on the controller's Prometheus, and shows the answer
# in the status. This asks for the verb "query" of whoever adds or changes one. It
# comes before the role below, which is not safe without it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: settle-rollout-queries
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [rollout.settle.dev]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE]
      resources: [rolloutorchestrators]
  variables:
  - name: before
    expression: >-
      oldObject == null ? [] : oldObject.spec.?analysis.?metrics.orValue([]).map(m, m.query)
  validations:
  - expression: >-
      object.spec.?analysis.?metrics.orValue([]).all(m, m.query in variables.before) ||
      authorizer.group('rollout.settle.dev').resource('rolloutorchestrators').namespace(request.namespace).check('query').allowed()
    reason: Forbidden
    message: >-
      a query of an analysis can read all of Prometheus, so adding or changing one
      needs the verb "query" on rolloutorchestrators in this namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: settle-rollout-queries
spec:
  policyName: settle-rollout-queries
  validationActions: [Deny]
---
# The roles edit and admin may write orchestrators, but not their status. One acts
# only on the Deployments and Services of its own namespace, which they may edit
# anyway, and on the weights that routes there give to those Services.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: settle-rollout-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [rollout.settle.dev]
  resources: [rolloutorchestrators, rolloutorchestrators/scale]
  verbs: [create, update, patch, delete, deletecollection]
