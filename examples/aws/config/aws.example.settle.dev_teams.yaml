---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: teams.aws.example.settle.dev
spec:
  group: aws.example.settle.dev
  names:
    kind: Team
    listKind: TeamList
    plural: teams
    singular: team
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Synced")].reason
      name: Reason
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Team is a VPC, a bucket, a secret and a role. It has no namespace, since its name must be
          unique in the AWS account.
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
            description: TeamSpec is what a Team asks for.
            properties:
              approvalPolicy:
                description: |-
                  ApprovalPolicy says which plans wait for a person's approval. It can add to
                  what the controller holds back, and cannot lift that.
                enum:
                - Never
                - Destructive
                - Always
                type: string
              cidr:
                description: CIDR is the VPC's range of addresses. A new one replaces
                  the VPC, once that is approved.
                type: string
              connectionSecretName:
                description: |-
                  ConnectionSecretName names the Secret, beside this object, that gets its
                  connection details. The default is this object's name and "-connection".
                maxLength: 253
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$
                type: string
              deletionPolicy:
                description: |-
                  DeletionPolicy says what becomes of the resources when this object is
                  deleted. The default is Delete.
                enum:
                - Delete
                - Orphan
                type: string
              observeOnly:
                description: |-
                  ObserveOnly reports how the resources differ from the spec, and changes
                  none of them, not even when this object is deleted.
                type: boolean
            required:
            - cidr
            type: object
          status:
            description: Status is the part of a status that the reconciler writes.
              Embed it inline.
            properties:
              conditions:
                description: Conditions are Ready and Synced.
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
              connectionSecretName:
                description: ConnectionSecretName names the Secret that holds the
                  connection details.
                type: string
              lastDrift:
                description: LastDrift is what was last found changed from outside.
                properties:
                  resources:
                    description: Resources are the first 20 that had drifted.
                    items:
                      description: ResourceDrift is how one resource had drifted.
                      properties:
                        key:
                          description: Key is as in the object's resources.
                          type: string
                        paths:
                          description: Paths are those of the first 20 attributes
                            that were changed.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        vanished:
                          description: Vanished means that the resource had gone.
                          type: boolean
                      required:
                      - key
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  time:
                    description: Time is when it was found.
                    format: date-time
                    type: string
                required:
                - resources
                - time
                type: object
              observedGeneration:
                description: ObservedGeneration is that of the spec which was last
                  acted on.
                format: int64
                type: integer
              pendingPlan:
                description: PendingPlan is the plan that waits for approval, if any.
                properties:
                  changes:
                    description: |-
                      Changes describes it, with deletions and replacements first and sensitive values
                      masked. It is cut short at about 100 lines of 200 bytes.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  command:
                    description: Command approves it.
                    type: string
                  digest:
                    description: Digest identifies the whole plan, however much of
                      it is shown.
                    type: string
                required:
                - command
                - digest
                type: object
              resources:
                description: Resources are those that the object stands for.
                items:
                  description: ResourceStatus is what was last seen of one resource.
                  properties:
                    id:
                      description: ID is the provider's ID, if the resource has one.
                      type: string
                    key:
                      description: Key tells the resource from the object's others.
                      type: string
                    recorded:
                      description: |-
                        Recorded means that the resource has a record, so that the lack of one is
                        a loss, and no reason to create it again.
                      type: boolean
                    state:
                      description: |-
                        State is Ready, Pending, Failed or Deleting, or under observeOnly, Missing
                        or Drifted.
                      type: string
                    type:
                      description: Type is the provider's resource type.
                      type: string
                  required:
                  - key
                  - state
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - key
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
