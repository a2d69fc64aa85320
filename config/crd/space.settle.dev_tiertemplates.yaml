---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: tiertemplates.space.settle.dev
spec:
  group: space.settle.dev
  names:
    categories:
    - settle
    kind: TierTemplate
    listKind: TierTemplateList
    plural: tiertemplates
    singular: tiertemplate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.tierName
      name: Tier
      type: string
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .spec.revision
      name: Revision
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          TierTemplate is one revision of one part of a tier. Its spec cannot change:
          a tier moves on by naming another.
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
            description: TierTemplateSpec is a template and its description.
            properties:
              revision:
                description: Revision tells people one template of a type from the
                  next.
                type: string
              template:
                description: Template is a list of objects whose strings may mention
                  parameters.
                properties:
                  objects:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  parameters:
                    items:
                      description: TemplateParameter declares a parameter and its
                        default.
                      properties:
                        name:
                          pattern: ^[A-Za-z0-9_]+$
                          type: string
                        required:
                          description: Required makes an empty value an error.
                          type: boolean
                        value:
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                type: object
              tierName:
                description: TierName is the tier that the template was written for.
                  Any may use it.
                type: string
              type:
                description: Type, such as "dev", becomes a label on the template's
                  Namespace.
                pattern: ^([A-Za-z0-9]([-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?)?$
                type: string
            required:
            - template
            type: object
            x-kubernetes-validations:
            - message: 'a TierTemplate is immutable: create another, and name it in
                the tier'
              rule: self == oldSelf
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
