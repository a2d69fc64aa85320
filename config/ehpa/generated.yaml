# Copied from config/crd and config/rbac by "make generate". DO NOT EDIT.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: effectivehorizontalpodautoscalers.autoscaling.settle.dev
spec:
  group: autoscaling.settle.dev
  names:
    categories:
    - settle
    kind: EffectiveHorizontalPodAutoscaler
    listKind: EffectiveHorizontalPodAutoscalerList
    plural: effectivehorizontalpodautoscalers
    shortNames:
    - ehpa
    singular: effectivehorizontalpodautoscaler
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.scaleStrategy
      name: Strategy
      type: string
    - jsonPath: .spec.minReplicas
      name: Min
      type: integer
    - jsonPath: .spec.maxReplicas
      name: Max
      type: integer
    - jsonPath: .status.floor
      name: Floor
      type: integer
    - jsonPath: .status.expectReplicas
      name: Expected
      type: integer
    - jsonPath: .status.currentReplicas
      name: Replicas
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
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
        description: |-
          EffectiveHorizontalPodAutoscaler owns a HorizontalPodAutoscaler, and raises
          its floor ahead of the load.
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
            description: EffectiveHorizontalPodAutoscalerSpec is an HPA's spec, and
              what raises its floor.
            properties:
              behavior:
                description: |-
                  Behavior goes to the HPA unchanged. Its scaleDown also governs the floor
                  at the end of a window.
                properties:
                  scaleDown:
                    description: |-
                      scaleDown is scaling policy for scaling Down.
                      If not set, the default value is to allow to scale down to minReplicas pods, with a
                      300 second stabilization window (i.e., the highest recommendation for
                      the last 300sec is used).
                    properties:
                      policies:
                        description: |-
                          policies is a list of potential scaling polices which can be used during scaling.
                          If not set, use the default values:
                          - For scale up: allow doubling the number of pods, or an absolute change of 4 pods in a 15s window.
                          - For scale down: allow all pods to be removed in a 15s window.
                        items:
                          description: HPAScalingPolicy is a single policy which must
                            hold true for a specified past interval.
                          properties:
                            periodSeconds:
                              description: |-
                                periodSeconds specifies the window of time for which the policy should hold true.
                                PeriodSeconds must be greater than zero and less than or equal to 1800 (30 min).
                              format: int32
                              type: integer
                            type:
                              description: type is used to specify the scaling policy.
                              type: string
                            value:
                              description: |-
                                value contains the amount of change which is permitted by the policy.
                                It must be greater than zero
                              format: int32
                              type: integer
                          required:
                          - periodSeconds
                          - type
                          - value
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      selectPolicy:
                        description: |-
                          selectPolicy is used to specify which policy should be used.
                          If not set, the default value Max is used.
                        type: string
                      stabilizationWindowSeconds:
                        description: |-
                          stabilizationWindowSeconds is the number of seconds for which past recommendations should be
                          considered while scaling up or scaling down.
                          StabilizationWindowSeconds must be greater than or equal to zero and less than or equal to 3600 (one hour).
                          If not set, use the default values:
                          - For scale up: 0 (i.e. no stabilization is done).
                          - For scale down: 300 (i.e. the stabilization window is 300 seconds long).
                        format: int32
                        type: integer
                      tolerance:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          tolerance is the tolerance on the ratio between the current and desired
                          metric value under which no updates are made to the desired number of
                          replicas (e.g. 0.01 for 1%). Must be greater than or equal to zero. If not
                          set, the default cluster-wide tolerance is applied (by default 10%).

                          For example, if autoscaling is configured with a memory consumption target of 100Mi,
                          and scale-down and scale-up tolerances of 5% and 1% respectively, scaling will be
                          triggered when the actual consumption falls below 95Mi or exceeds 101Mi.

                          This is an beta field and requires the HPAConfigurableTolerance feature
                          gate to be enabled.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                    type: object
                  scaleUp:
                    description: |-
                      scaleUp is scaling policy for scaling Up.
                      If not set, the default value is the higher of:
                        * increase no more than 4 pods per 60 seconds
                        * double the number of pods per 60 seconds
                      No stabilization is used.
                    properties:
                      policies:
                        description: |-
                          policies is a list of potential scaling polices which can be used during scaling.
                          If not set, use the default values:
                          - For scale up: allow doubling the number of pods, or an absolute change of 4 pods in a 15s window.
                          - For scale down: allow all pods to be removed in a 15s window.
                        items:
                          description: HPAScalingPolicy is a single policy which must
                            hold true for a specified past interval.
                          properties:
                            periodSeconds:
                              description: |-
                                periodSeconds specifies the window of time for which the policy should hold true.
                                PeriodSeconds must be greater than zero and less than or equal to 1800 (30 min).
                              format: int32
                              type: integer
                            type:
                              description: type is used to specify the scaling policy.
                              type: string
                            value:
                              description: |-
                                value contains the amount of change which is permitted by the policy.
                                It must be greater than zero
                              format: int32
                              type: integer
                          required:
                          - periodSeconds
                          - type
                          - value
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      selectPolicy:
                        description: |-
                          selectPolicy is used to specify which policy should be used.
                          If not set, the default value Max is used.
                        type: string
                      stabilizationWindowSeconds:
                        description: |-
                          stabilizationWindowSeconds is the number of seconds for which past recommendations should be
                          considered while scaling up or scaling down.
                          StabilizationWindowSeconds must be greater than or equal to zero and less than or equal to 3600 (one hour).
                          If not set, use the default values:
                          - For scale up: 0 (i.e. no stabilization is done).
                          - For scale down: 300 (i.e. the stabilization window is 300 seconds long).
                        format: int32
                        type: integer
                      tolerance:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          tolerance is the tolerance on the ratio between the current and desired
                          metric value under which no updates are made to the desired number of
                          replicas (e.g. 0.01 for 1%). Must be greater than or equal to zero. If not
                          set, the default cluster-wide tolerance is applied (by default 10%).

                          For example, if autoscaling is configured with a memory consumption target of 100Mi,
                          and scale-down and scale-up tolerances of 5% and 1% respectively, scaling will be
                          triggered when the actual consumption falls below 95Mi or exceeds 101Mi.

                          This is an beta field and requires the HPAConfigurableTolerance feature
                          gate to be enabled.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                    type: object
                type: object
              crons:
                description: Crons are the windows in which the floor is raised.
                items:
                  description: |-
                    CronSpec is a recurring window. It is open whenever its latest start is later
                    than its latest end.
                  properties:
                    description:
                      description: Description is for people.
                      type: string
                    end:
                      description: End is a schedule too.
                      type: string
                    name:
                      description: Name is unique among an autoscaler's windows.
                      type: string
                    start:
                      description: Start is a five-field cron schedule, such as "30
                        8 * * mon-fri".
                      type: string
                    targetReplicas:
                      description: TargetReplicas is the floor while the window is
                        open.
                      format: int32
                      type: integer
                    timezone:
                      description: TimeZone is an IANA name, such as Europe/Prague.
                        The default is UTC.
                      type: string
                  required:
                  - end
                  - name
                  - start
                  - targetReplicas
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              maxReplicas:
                description: MaxReplicas is never exceeded, by a window or a forecast
                  either.
                format: int32
                minimum: 1
                type: integer
              metrics:
                description: |-
                  Metrics go to the HPA unchanged. With none, the workload follows the crons
                  exactly or, if there are none of those either, aims at 80 % CPU.
                items:
                  description: |-
                    MetricSpec specifies how to scale based on a single metric
                    (only `type` and one other matching field should be set at once).
                  properties:
                    containerResource:
                      description: |-
                        containerResource refers to a resource metric (such as those specified in
                        requests and limits) known to Kubernetes describing a single container in
                        each pod of the current scale target (e.g. CPU or memory). Such metrics are
                        built in to Kubernetes, and have special scaling options on top of those
                        available to normal per-pod metrics using the "pods" source.
                      properties:
                        container:
                          description: container is the name of the container in the
                            pods of the scaling target
                          type: string
                        name:
                          description: name is the name of the resource in question.
                          type: string
                        target:
                          description: target specifies the target value for the given
                            metric
                          properties:
                            averageUtilization:
                              description: |-
                                averageUtilization is the target value of the average of the
                                resource metric across all relevant pods, represented as a percentage of
                                the requested value of the resource for the pods.
                                Currently only valid for Resource metric source type
                              format: int32
                              type: integer
                            averageValue:
                              anyOf:
                              - type: integer
                              - type: string
                              description: |-
                                averageValue is the target value of the average of the
                                metric across all relevant pods (as a quantity)
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            type:
                              description: type represents whether the metric type
                                is Utilization, Value, or AverageValue
                              type: string
                            value:
                              anyOf:
                              - type: integer
                              - type: string
                              description: value is the target value of the metric
                                (as a quantity).
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                          required:
                          - type
                          type: object
                      required:
                      - container
                      - name
                      - target
                      type: object
                    external:
                      description: |-
                        external refers to a global metric that is not associated
                        with any Kubernetes object. It allows autoscaling based on information
                        coming from components running outside of cluster
                        (for example length of queue in cloud messaging service, or
                        QPS from loadbalancer running outside of cluster).
                      properties:
                        metric:
                          description: metric identifies the target metric by name
                            and selector
                          properties:
                            name:
                              description: name is the name of the given metric
                              type: string
                            selector:
                              description: |-
                                selector is the string-encoded form of a standard kubernetes label selector for the given metric
                                When set, it is passed as an additional parameter to the metrics server for more specific metrics scoping.
                                When unset, just the metricName will be used to gather metrics.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          required:
                          - name
                          type: object
                        target:
                          description: target specifies the target value for the given
                            metric
                          properties:
                            averageUtilization:
                              description: |-
                                averageUtilization is the target value of the average of the
                                resource metric across all relevant pods, represented as a percentage of
                                the requested value of the resource for the pods.
                                Currently only valid for Resource metric source type
                              format: int32
                              type: integer
                            averageValue:
                              anyOf:
                              - type: integer
                              - type: string
                              description: |-
                                averageValue is the target value of the average of the
                                metric across all relevant pods (as a quantity)
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            type:
                              description: type represents whether the metric type
                                is Utilization, Value, or AverageValue
                              type: string
                            value:
                              anyOf:
                              - type: integer
                              - type: string
                              description: value is the target value of the metric
                                (as a quantity).
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                          required:
                          - type
                          type: object
                      required:
                      - metric
                      - target
                      type: object
                    object:
                      description: |-
                        object refers to a metric describing a single kubernetes object
                        (for example, hits-per-second on an Ingress object).
                      properties:
                        describedObject:
                          description: describedObject specifies the descriptions
                            of a object,such as kind,name apiVersion
                          properties:
                            apiVersion:
                              description: apiVersion is the API version of the referent
                              type: string
                            kind:
                              description: 'kind is the kind of the referent; More
                                info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds'
                              type: string
                            name:
                              description: 'name is the name of the referent; More
                                info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names'
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                        metric:
                          description: metric identifies the target metric by name
                            and selector
                          properties:
                            name:
                              description: name is the name of the given metric
                              type: string
                            selector:
                              description: |-
                                selector is the string-encoded form of a standard kubernetes label selector for the given metric
                                When set, it is passed as an additional parameter to the metrics server for more specific metrics scoping.
                                When unset, just the metricName will be used to gather metrics.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          required:
                          - name
                          type: object
                        target:
                          description: target specifies the target value for the given
                            metric
                          properties:
                            averageUtilization:
                              description: |-
                                averageUtilization is the target value of the average of the
                                resource metric across all relevant pods, represented as a percentage of
                                the requested value of the resource for the pods.
                                Currently only valid for Resource metric source type
                              format: int32
                              type: integer
                            averageValue:
                              anyOf:
                              - type: integer
                              - type: string
                              description: |-
                                averageValue is the target value of the average of the
                                metric across all relevant pods (as a quantity)
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            type:
                              description: type represents whether the metric type
                                is Utilization, Value, or AverageValue
                              type: string
                            value:
                              anyOf:
                              - type: integer
                              - type: string
                              description: value is the target value of the metric
                                (as a quantity).
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                          required:
                          - type
                          type: object
                      required:
                      - describedObject
                      - metric
                      - target
                      type: object
                    pods:
                      description: |-
                        pods refers to a metric describing each pod in the current scale target
                        (for example, transactions-processed-per-second).  The values will be
                        averaged together before being compared to the target value.
                      properties:
                        metric:
                          description: metric identifies the target metric by name
                            and selector
                          properties:
                            name:
                              description: name is the name of the given metric
                              type: string
                            selector:
                              description: |-
                                selector is the string-encoded form of a standard kubernetes label selector for the given metric
                                When set, it is passed as an additional parameter to the metrics server for more specific metrics scoping.
                                When unset, just the metricName will be used to gather metrics.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          required:
                          - name
                          type: object
                        target:
                          description: target specifies the target value for the given
                            metric
                          properties:
                            averageUtilization:
                              description: |-
                                averageUtilization is the target value of the average of the
                                resource metric across all relevant pods, represented as a percentage of
                                the requested value of the resource for the pods.
                                Currently only valid for Resource metric source type
                              format: int32
                              type: integer
                            averageValue:
                              anyOf:
                              - type: integer
                              - type: string
                              description: |-
                                averageValue is the target value of the average of the
                                metric across all relevant pods (as a quantity)
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            type:
                              description: type represents whether the metric type
                                is Utilization, Value, or AverageValue
                              type: string
                            value:
                              anyOf:
                              - type: integer
                              - type: string
                              description: value is the target value of the metric
                                (as a quantity).
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                          required:
                          - type
                          type: object
                      required:
                      - metric
                      - target
                      type: object
                    resource:
                      description: |-
                        resource refers to a resource metric (such as those specified in
                        requests and limits) known to Kubernetes describing each pod in the
                        current scale target (e.g. CPU or memory). Such metrics are built in to
                        Kubernetes, and have special scaling options on top of those available
                        to normal per-pod metrics using the "pods" source.
                      properties:
                        name:
                          description: name is the name of the resource in question.
                          type: string
                        target:
                          description: target specifies the target value for the given
                            metric
                          properties:
                            averageUtilization:
                              description: |-
                                averageUtilization is the target value of the average of the
                                resource metric across all relevant pods, represented as a percentage of
                                the requested value of the resource for the pods.
                                Currently only valid for Resource metric source type
                              format: int32
                              type: integer
                            averageValue:
                              anyOf:
                              - type: integer
                              - type: string
                              description: |-
                                averageValue is the target value of the average of the
                                metric across all relevant pods (as a quantity)
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            type:
                              description: type represents whether the metric type
                                is Utilization, Value, or AverageValue
                              type: string
                            value:
                              anyOf:
                              - type: integer
                              - type: string
                              description: value is the target value of the metric
                                (as a quantity).
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                          required:
                          - type
                          type: object
                      required:
                      - name
                      - target
                      type: object
                    type:
                      description: |-
                        type is the type of metric source.  It should be one of "ContainerResource", "External",
                        "Object", "Pods" or "Resource", each mapping to a matching field in the object.
                      type: string
                  required:
                  - type
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              minReplicas:
                default: 1
                description: MinReplicas is the lowest floor. It may be 0 only with
                  crons and no metrics.
                format: int32
                minimum: 0
                type: integer
              pause:
                description: Pause stops all scaling within minReplicas and maxReplicas.
                  It may be empty.
                properties:
                  until:
                    description: Until is when scaling resumes. Without it, the pause
                      lasts until it is removed.
                    format: date-time
                    type: string
                type: object
              prediction:
                description: Prediction turns on forecasts of the metrics. It may
                  be empty.
                properties:
                  calendar:
                    description: Calendar gives the forecasts a time zone and holidays.
                    properties:
                      holidays:
                        description: |-
                          Holidays are local dates, such as "2026-05-01", or ranges that include
                          both ends, such as "2026-12-24/2027-01-01". A holiday is forecast from
                          weekends and earlier holidays, and is left out of every other forecast.
                        items:
                          type: string
                        maxItems: 1000
                        type: array
                        x-kubernetes-list-type: atomic
                      timezone:
                        description: TimeZone is an IANA name, such as Europe/Prague.
                          The default is UTC.
                        type: string
                      weekend:
                        description: |-
                          Weekend names the days that a holiday resembles, such as "fri" or
                          "Friday". The default is Saturday and Sunday.
                        items:
                          type: string
                        maxItems: 7
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  predictionAlgorithm:
                    description: PredictionAlgorithm overrides the forecaster's defaults.
                    properties:
                      algorithmType:
                        description: |-
                          AlgorithmType says which block wins where both set a field. The default
                          is dsp.
                        enum:
                        - dsp
                        - percentile
                        type: string
                      dsp:
                        description: DSP sets the history.
                        properties:
                          historyLength:
                            description: HistoryLength is from 1d to 90d. The default
                              is 15d.
                            type: string
                          sampleInterval:
                            description: |-
                              SampleInterval is the time between samples, from 1s to 1h. The default
                              is 60s.
                            type: string
                        type: object
                      percentile:
                        description: Percentile sets the history, and how cautious
                          the forecast is.
                        properties:
                          historyLength:
                            description: HistoryLength is from 1d to 90d. The default
                              is 15d.
                            type: string
                          marginFraction:
                            description: |-
                              MarginFraction is added to each forecast: "0.15" adds 15 %. The default
                              is "0".
                            type: string
                          percentile:
                            description: Percentile is the share of peaks to cover.
                              The default is "0.9".
                            type: string
                          sampleInterval:
                            description: |-
                              SampleInterval is the time between samples, from 1s to 1h. The default
                              is 60s.
                            type: string
                        type: object
                    type: object
                  predictionWindowSeconds:
                    description: |-
                      PredictionWindowSeconds is how far ahead a peak is provided for. The
                      default is 3600.
                    format: int32
                    maximum: 86400
                    minimum: 1
                    type: integer
                type: object
              scaleStrategy:
                default: Auto
                description: |-
                  ScaleStrategy is Auto to scale the workload. Preview only reports what
                  Auto would do, for a workload with no HPA. Shadow does so beside the
                  workload's own HPA, and keeps the score of both.
                enum:
                - Auto
                - Preview
                - Shadow
                type: string
              scaleTargetRef:
                description: ScaleTargetRef names the workload, which must have a
                  scale subresource.
                properties:
                  apiVersion:
                    description: apiVersion is the API version of the referent
                    type: string
                  kind:
                    description: 'kind is the kind of the referent; More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds'
                    type: string
                  name:
                    description: 'name is the name of the referent; More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names'
                    type: string
                required:
                - kind
                - name
                type: object
              specificReplicas:
                description: SpecificReplicas pins the workload under Preview. Auto
                  ignores it.
                format: int32
                minimum: 0
                type: integer
              takeOver:
                description: |-
                  TakeOver names the workload's existing HPA, which Auto then uses in place
                  of one of its own. The HPA gets its spec back when this field is removed,
                  the strategy changes, or the autoscaler is deleted.
                maxLength: 253
                type: string
            required:
            - maxReplicas
            - scaleTargetRef
            type: object
          status:
            description: EffectiveHorizontalPodAutoscalerStatus is what an autoscaler
              last saw and did.
            properties:
              conditions:
                description: Conditions are Ready, PredictionReady, and copies of
                  the HPA's.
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
              currentReplicas:
                description: CurrentReplicas is the real workload's count, under every
                  strategy.
                format: int32
                type: integer
              expectReplicas:
                description: |-
                  ExpectReplicas is what the HPA wants, within its bounds, or 0 while the
                  floor is 0.
                format: int32
                type: integer
              floor:
                description: Floor is the least number of replicas that is being asked
                  for.
                format: int32
                type: integer
              lastScaleTime:
                description: LastScaleTime is when that count was last seen to change.
                format: date-time
                type: string
              shadow:
                description: Shadow is the score so far, under the strategy Shadow.
                properties:
                  autoscaler:
                    description: Autoscaler is simulated.
                    properties:
                      minutesShort:
                        description: |-
                          MinutesShort is how long the ready pods were more than 10 % over the
                          autoscaler's target.
                        type: string
                      podHours:
                        description: PodHours counts every pod that was asked for,
                          ready or not.
                        type: string
                    required:
                    - minutesShort
                    - podHours
                    type: object
                  hpa:
                    description: HPA is measured.
                    properties:
                      minutesShort:
                        description: |-
                          MinutesShort is how long the ready pods were more than 10 % over the
                          autoscaler's target.
                        type: string
                      podHours:
                        description: PodHours counts every pod that was asked for,
                          ready or not.
                        type: string
                    required:
                    - minutesShort
                    - podHours
                    type: object
                  observedGeneration:
                    description: ObservedGeneration is that of the spec being scored.
                      An edit starts anew.
                    format: int64
                    type: integer
                  since:
                    description: Since is when the tallies begin.
                    format: date-time
                    type: string
                  startupSeconds:
                    description: |-
                      StartupSeconds is how long the real pods took to become ready, and so how
                      long the simulated ones take.
                    format: int32
                    type: integer
                  until:
                    description: Until is when they were last brought up to date.
                    format: date-time
                    type: string
                required:
                - autoscaler
                - hpa
                - observedGeneration
                - since
                - startupSeconds
                - until
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: substitutes.autoscaling.settle.dev
spec:
  group: autoscaling.settle.dev
  names:
    categories:
    - settle
    kind: Substitute
    listKind: SubstituteList
    plural: substitutes
    shortNames:
    - subs
    singular: substitute
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.substituteTargetRef.name
      name: Target
      type: string
    - jsonPath: .spec.replicas
      name: Replicas
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Substitute is what an HPA scales under Preview. It shows the HPA the real
          workload's pods, and scaling it has no effect.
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
            description: SubstituteSpec says what a Substitute stands in for.
            properties:
              replicas:
                description: Replicas is set by the HPA, and regularly reset to the
                  workload's count.
                format: int32
                minimum: 0
                type: integer
              substituteTargetRef:
                description: SubstituteTargetRef names the real workload.
                properties:
                  apiVersion:
                    description: apiVersion is the API version of the referent
                    type: string
                  kind:
                    description: 'kind is the kind of the referent; More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds'
                    type: string
                  name:
                    description: 'name is the name of the referent; More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names'
                    type: string
                required:
                - kind
                - name
                type: object
            required:
            - replicas
            - substituteTargetRef
            type: object
          status:
            description: SubstituteStatus is a copy of the status of the workload's
              scale.
            properties:
              labelSelector:
                description: LabelSelector finds them.
                type: string
              replicas:
                description: Replicas is how many pods the workload has.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.labelSelector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: timeseriespredictions.autoscaling.settle.dev
spec:
  group: autoscaling.settle.dev
  names:
    categories:
    - settle
    kind: TimeSeriesPrediction
    listKind: TimeSeriesPredictionList
    plural: timeseriespredictions
    shortNames:
    - tsp
    singular: timeseriesprediction
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.targetRef.name
      name: Target
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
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
        description: |-
          TimeSeriesPrediction asks for forecasts of Prometheus queries, and holds the
          latest ones.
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
            description: TimeSeriesPredictionSpec says what to forecast.
            properties:
              calendar:
                description: Calendar gives the forecasts a time zone and holidays.
                properties:
                  holidays:
                    description: |-
                      Holidays are local dates, such as "2026-05-01", or ranges that include
                      both ends, such as "2026-12-24/2027-01-01". A holiday is forecast from
                      weekends and earlier holidays, and is left out of every other forecast.
                    items:
                      type: string
                    maxItems: 1000
                    type: array
                    x-kubernetes-list-type: atomic
                  timezone:
                    description: TimeZone is an IANA name, such as Europe/Prague.
                      The default is UTC.
                    type: string
                  weekend:
                    description: |-
                      Weekend names the days that a holiday resembles, such as "fri" or
                      "Friday". The default is Saturday and Sunday.
                    items:
                      type: string
                    maxItems: 7
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              predictionMetrics:
                description: PredictionMetrics are forecast separately.
                items:
                  description: PredictionMetric is one series to forecast.
                  properties:
                    algorithm:
                      description: Algorithm overrides the forecaster's defaults.
                      properties:
                        algorithmType:
                          description: |-
                            AlgorithmType says which block wins where both set a field. The default
                            is dsp.
                          enum:
                          - dsp
                          - percentile
                          type: string
                        dsp:
                          description: DSP sets the history.
                          properties:
                            historyLength:
                              description: HistoryLength is from 1d to 90d. The default
                                is 15d.
                              type: string
                            sampleInterval:
                              description: |-
                                SampleInterval is the time between samples, from 1s to 1h. The default
                                is 60s.
                              type: string
                          type: object
                        percentile:
                          description: Percentile sets the history, and how cautious
                            the forecast is.
                          properties:
                            historyLength:
                              description: HistoryLength is from 1d to 90d. The default
                                is 15d.
                              type: string
                            marginFraction:
                              description: |-
                                MarginFraction is added to each forecast: "0.15" adds 15 %. The default
                                is "0".
                              type: string
                            percentile:
                              description: Percentile is the share of peaks to cover.
                                The default is "0.9".
                              type: string
                            sampleInterval:
                              description: |-
                                SampleInterval is the time between samples, from 1s to 1h. The default
                                is 60s.
                              type: string
                          type: object
                      type: object
                    expressionQuery:
                      description: ExpressionQuery gives the history.
                      properties:
                        expression:
                          description: 'Expression is PromQL that yields one series:
                            the total load of all pods.'
                          minLength: 1
                          type: string
                        podCount:
                          description: |-
                            PodCount is PromQL for the number of pods in that total. With it, what each
                            pod uses whatever the load is left out of the forecast.
                          type: string
                      required:
                      - expression
                      type: object
                    resourceIdentifier:
                      description: ResourceIdentifier names the metric in the status.
                      type: string
                    type:
                      description: Type is ExpressionQuery.
                      enum:
                      - ExpressionQuery
                      type: string
                  required:
                  - expressionQuery
                  - resourceIdentifier
                  - type
                  type: object
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - resourceIdentifier
                x-kubernetes-list-type: map
              predictionWindowSeconds:
                description: |-
                  PredictionWindowSeconds is how far ahead the peak is sought. The default
                  is 3600.
                format: int32
                maximum: 86400
                minimum: 1
                type: integer
              targetRef:
                description: TargetRef names the workload that the metrics describe.
                properties:
                  apiVersion:
                    description: API version of the referent.
                    type: string
                  fieldPath:
                    description: |-
                      If referring to a piece of an object instead of an entire object, this string
                      should contain a valid JSON/Go field access statement, such as desiredState.manifest.containers[2].
                      For example, if the object reference is to a container within a pod, this would take on a value like:
                      "spec.containers{name}" (where "name" refers to the name of the container that triggered
                      the event) or if no container name is specified "spec.containers[2]" (container with
                      index 2 in this pod). This syntax is chosen only to have some well-defined way of
                      referencing a part of an object.
                    type: string
                  kind:
                    description: |-
                      Kind of the referent.
                      More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
                    type: string
                  name:
                    description: |-
                      Name of the referent.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                    type: string
                  namespace:
                    description: |-
                      Namespace of the referent.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/namespaces/
                    type: string
                  resourceVersion:
                    description: |-
                      Specific resourceVersion to which this reference is made, if any.
                      More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#concurrency-control-and-consistency
                    type: string
                  uid:
                    description: |-
                      UID of the referent.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#uids
                    type: string
                type: object
                x-kubernetes-map-type: atomic
            required:
            - predictionMetrics
            type: object
          status:
            description: TimeSeriesPredictionStatus holds the latest forecasts.
            properties:
              conditions:
                description: |-
                  Conditions holds Ready, whose observedGeneration says which spec the
                  forecasts are for.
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
              predictionMetrics:
                description: PredictionMetrics has an entry for each one in the spec.
                items:
                  description: PredictionMetricStatus is the forecast of one metric,
                    or why there is none.
                  properties:
                    message:
                      description: Message says it in full.
                      type: string
                    prediction:
                      description: |-
                        Prediction is one series of one sample. After a failed query it is the
                        last one made, which is used until it is 15 minutes old.
                      items:
                        description: MetricTimeSeries is a forecast series.
                        properties:
                          labels:
                            description: Labels are those of the series that the query
                              gave.
                            items:
                              description: Label is a label of a Prometheus series.
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                              required:
                              - name
                              - value
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          samples:
                            description: Samples holds the forecast.
                            items:
                              description: Sample is a stored forecast.
                              properties:
                                overhead:
                                  description: |-
                                    Overhead is what each pod adds to Value, whatever the load. If it is empty
                                    the history did not show it, and Value is a total that includes it.
                                  type: string
                                timestamp:
                                  description: Timestamp is the start of the window,
                                    in Unix seconds.
                                  format: int64
                                  type: integer
                                value:
                                  description: Value is the peak that is forecast
                                    for the window, as a decimal number.
                                  type: string
                              required:
                              - timestamp
                              - value
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    ready:
                      description: Ready says whether the last attempt gave a forecast.
                      type: boolean
                    reason:
                      description: Reason says in a word why it did not.
                      type: string
                    resourceIdentifier:
                      description: ResourceIdentifier is the one in the spec.
                      type: string
                  required:
                  - ready
                  - resourceIdentifier
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - resourceIdentifier
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: settle-ehpa
rules:
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - '*'
  resources:
  - '*/scale'
  verbs:
  - get
  - update
- apiGroups:
  - autoscaling
  resources:
  - horizontalpodautoscalers
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
- apiGroups:
  - autoscaling.settle.dev
  resources:
  - effectivehorizontalpodautoscalers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - autoscaling.settle.dev
  resources:
  - effectivehorizontalpodautoscalers/finalizers
  - effectivehorizontalpodautoscalers/status
  - substitutes/status
  - timeseriespredictions/status
  verbs:
  - update
- apiGroups:
  - autoscaling.settle.dev
  resources:
  - substitutes
  - timeseriespredictions
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
---
# Kubernetes' role view may read all three kinds.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: settle-ehpa-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [autoscaling.settle.dev]
  resources: [effectivehorizontalpodautoscalers, substitutes, timeseriespredictions]
  verbs: [get, list, watch]
---
# A TimeSeriesPrediction runs any query on the controller's Prometheus. So does an
# autoscaler that forecasts a query of its own, or an External metric. This asks
# for the right to create the first of whoever adds or changes the second. It
# comes before the role below, which is not safe without it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: settle-ehpa-queries
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [autoscaling.settle.dev]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE]
      resources: [effectivehorizontalpodautoscalers]
  matchConditions:
  - name: forecasts
    expression: has(object.spec.prediction)
  variables:
  - name: forecastBefore
    expression: oldObject != null && has(oldObject.spec.prediction)
  - name: newQuery
    expression: >-
      has(object.metadata.annotations) && object.metadata.annotations.exists(key,
        key.startsWith('metric-query.autoscaling.settle.dev/') && !(
          variables.forecastBefore && has(oldObject.metadata.annotations) && key in oldObject.metadata.annotations &&
          oldObject.metadata.annotations[key] == object.metadata.annotations[key]))
  - name: newExternalMetric
    expression: >-
      has(object.spec.metrics) && object.spec.metrics.exists(m,
        has(m.external) && m.external.target.type != 'Value' && !(
          variables.forecastBefore && has(oldObject.spec.metrics) && oldObject.spec.metrics.exists(old,
            old.type == m.type && has(old.external) && old.external.target.type != 'Value' && old.external.metric == m.external.metric)))
  validations:
  - expression: >-
      !(variables.newQuery || variables.newExternalMetric) ||
      authorizer.group('autoscaling.settle.dev').resource('timeseriespredictions').namespace(request.namespace).check('create').allowed()
    reason: Forbidden
    message: >-
      a forecast of a metric-query annotation or of an External metric can read all of Prometheus,
      so it needs the right to create timeseriespredictions in this namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: settle-ehpa-queries
spec:
  policyName: settle-ehpa-queries
  validationActions: [Deny]
---
# The roles edit and admin may write autoscalers, as they may HPAs. The queries
# that this leaves them are confined to their own namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: settle-ehpa-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [autoscaling.settle.dev]
  resources: [effectivehorizontalpodautoscalers]
  verbs: [create, update, patch, delete, deletecollection]
