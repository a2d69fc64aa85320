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
