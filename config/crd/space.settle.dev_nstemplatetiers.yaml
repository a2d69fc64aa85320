---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nstemplatetiers.space.settle.dev
spec:
  group: space.settle.dev
  names:
    categories:
    - settle
    kind: NSTemplateTier
    listKind: NSTemplateTierList
    plural: nstemplatetiers
    shortNames:
    - tier
    singular: nstemplatetier
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NSTemplateTier says what each Space on it gets, by naming TierTemplates.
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
            description: NSTemplateTierSpec is the content of a tier.
            properties:
              clusterResources:
                description: ClusterResources is a template of cluster-scoped objects.
                properties:
                  templateRef:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - templateRef
                type: object
              namespaces:
                description: |-
                  Namespaces has a template for each namespace, which holds one Namespace
                  and the objects inside it.
                items:
                  description: TemplateRef names a TierTemplate in the tier's namespace.
                  properties:
                    templateRef:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - templateRef
                  type: object
                type: array
              parameters:
                description: Parameters override the templates' defaults.
                items:
                  description: Parameter is a value for ${NAME} in a template.
                  properties:
                    name:
                      pattern: ^[A-Za-z0-9_]+$
                      type: string
                    value:
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              spaceRoles:
                additionalProperties:
                  description: TemplateRef names a TierTemplate in the tier's namespace.
                  properties:
                    templateRef:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - templateRef
                  type: object
                description: |-
                  SpaceRoles has a template for each role, which is rendered once for each
                  namespace and user.
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: 'the name must be a DNS label: at most 63 characters, and no dots'
          rule: self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')
    served: true
    storage: true
