# Copied from config/crd and config/rbac by "make generate". DO NOT EDIT.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nstemplatesets.space.settle.dev
spec:
  group: space.settle.dev
  names:
    categories:
    - settle
    - settle-space
    kind: NSTemplateSet
    listKind: NSTemplateSetList
    plural: nstemplatesets
    singular: nstemplateset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.tierName
      name: Tier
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
          NSTemplateSet is a Space as its member cluster sees it. The host writes it.
          Deleting it deletes nothing else: only spec.teardown does.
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
            description: NSTemplateSetSpec is a copy of a tier's content, with the
              users of each role.
            properties:
              clusterResources:
                description: TemplateRef names a TierTemplate in the tier's namespace.
                properties:
                  templateRef:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - templateRef
                type: object
              namespaces:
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
              overrides:
                description: Overrides are the Space's own parameters, which beat
                  the tier's.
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
              parameters:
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
              revokeOnly:
                description: |-
                  RevokeOnly marks a set without templates, which stands in for one that was
                  deleted and cannot be made again. The member removes the role objects of
                  those who are not in SpaceRoles, and applies and prunes nothing.
                type: boolean
              spaceRoles:
                items:
                  description: RoleUsers is a role, its template and the users and
                    groups who have it.
                  properties:
                    groups:
                      items:
                        type: string
                      type: array
                    role:
                      type: string
                    templateRef:
                      type: string
                    usernames:
                      items:
                        type: string
                      type: array
                  required:
                  - role
                  - templateRef
                  type: object
                type: array
              teardown:
                description: |-
                  Teardown asks the member to end this copy of the Space, and to answer with
                  the reason Terminated. Any policy but Delete removes only role objects.
                enum:
                - Delete
                - Retain
                - Refuse
                type: string
              tierName:
                type: string
            required:
            - tierName
            type: object
          status:
            description: NSTemplateSetStatus is what a member has done for a set.
            properties:
              conditions:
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
              inventory:
                description: |-
                  Inventory lists every object that may exist for the set. An object is
                  entered before it is applied, and nothing else is ever deleted.
                items:
                  description: InventoryEntry is an object that was, or is about to
                    be, applied.
                  properties:
                    digest:
                      description: |-
                        Digest covers the rendering and the object that came of it. While
                        neither changes, there is nothing to apply.
                      type: string
                    drift:
                      description: |-
                        Drift says what others had added to the object when Digest was taken, if
                        that was not removed and is not allowed.
                      type: string
                    group:
                      type: string
                    holders:
                      description: |-
                        Holders are those for whom a role's template rendered the object. It is
                        deleted when none of them is left.
                      items:
                        description: |-
                          Holder is a user or a group in one role. With neither, it stands for anyone
                          who has the role.
                        properties:
                          group:
                            description: Group is set in place of Username.
                            type: string
                          role:
                            type: string
                          username:
                            type: string
                        required:
                        - role
                        type: object
                      type: array
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    uid:
                      description: UID is set once the object is known to belong to
                        the set.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
              inventoryOf:
                description: |-
                  InventoryOf is the UID of the set for which Inventory is complete. For a
                  new or restored set, the member first looks for what earlier ones applied.
                type: string
              provisionedNamespaces:
                items:
                  description: Namespace is one of a Space's namespaces.
                  properties:
                    name:
                      type: string
                    type:
                      description: Type is "default" for the first by name, and empty
                        for the others.
                      type: string
                  required:
                  - name
                  type: object
                type: array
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
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.spaces
      name: Spaces
      type: integer
    - jsonPath: .status.updated
      name: Updated
      type: integer
    - jsonPath: .status.failed
      name: Failed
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
              deletionPolicy:
                description: DeletionPolicy holds for the Spaces that set none. The
                  default is Delete.
                enum:
                - Delete
                - Retain
                - Refuse
                type: string
              maxFailures:
                description: |-
                  MaxFailures is the number of Spaces in which a change to the tier may fail
                  and still go on to the others. The default is 0.
                format: int32
                minimum: 0
                type: integer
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
              spaceParameters:
                description: SpaceParameters are the parameters that a Space may set
                  for itself.
                items:
                  description: AllowedParameter lets a Space set a parameter.
                  properties:
                    name:
                      pattern: ^[A-Za-z0-9_]+$
                      type: string
                    pattern:
                      description: |-
                        Pattern is a regular expression, in Go's syntax, that the whole value must
                        match. Without one, any value will do.
                      maxLength: 1024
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
          status:
            description: NSTemplateTierStatus says how far the tier's present content
              has come.
            properties:
              conditions:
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
              failed:
                description: Failed counts those that worked until the change reached
                  them.
                format: int32
                type: integer
              hash:
                description: Hash is the label tier-hash of the Spaces that are up
                  to date.
                type: string
              spaces:
                description: Spaces counts the tier's Spaces that have a copy on a
                  cluster.
                format: int32
                type: integer
              updated:
                description: Updated counts those whose member has applied the present
                  content.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: 'the name must be a DNS label: at most 63 characters, and no dots'
          rule: self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')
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
  name: spacebindings.space.settle.dev
spec:
  group: space.settle.dev
  names:
    categories:
    - settle
    kind: SpaceBinding
    listKind: SpaceBindingList
    plural: spacebindings
    singular: spacebinding
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.masterUserRecord
      name: User
      type: string
    - jsonPath: .spec.group
      name: Group
      type: string
    - jsonPath: .spec.space
      name: Space
      type: string
    - jsonPath: .spec.spaceRole
      name: Role
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: SpaceBinding gives a user or a group a role in a Space and in
          its descendants.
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
            description: SpaceBindingSpec says who gets which role where.
            properties:
              group:
                description: |-
                  Group is bound in place of a user. The role's template must mention
                  ${SUBJECT_KIND}.
                maxLength: 512
                type: string
              masterUserRecord:
                description: MasterUserRecord is the username, exactly as the member
                  clusters know it.
                maxLength: 512
                type: string
              space:
                description: Space names a Space in the same namespace.
                pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                type: string
              spaceRole:
                description: SpaceRole is one of the roles of the Space's tier.
                maxLength: 253
                minLength: 1
                type: string
            required:
            - space
            - spaceRole
            type: object
            x-kubernetes-validations:
            - message: set exactly one of masterUserRecord and group
              rule: (has(self.masterUserRecord) && size(self.masterUserRecord) > 0)
                != (has(self.group) && size(self.group) > 0)
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.space
    - jsonPath: .spec.masterUserRecord
    - jsonPath: .spec.group
    served: true
    storage: true
    subresources: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: spaces.space.settle.dev
spec:
  group: space.settle.dev
  names:
    categories:
    - settle
    - settle-space
    kind: Space
    listKind: SpaceList
    plural: spaces
    singular: space
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.targetCluster
      name: Cluster
      type: string
    - jsonPath: .spec.tierName
      name: Tier
      type: string
    - jsonPath: .spec.parentSpace
      name: Parent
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
          Space is a tenant's share of a member cluster: the namespaces and objects of
          one tier, open to the users who are bound to it or to its ancestors.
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
            description: SpaceSpec says where a Space is, what it holds and whose
              users it inherits.
            properties:
              deletionPolicy:
                description: DeletionPolicy overrides the tier's.
                enum:
                - Delete
                - Retain
                - Refuse
                type: string
              disableInheritance:
                description: |-
                  DisableInheritance keeps the ancestors' users out of this Space and its
                  descendants.
                type: boolean
              parameters:
                description: |-
                  Parameters override the tier's for this Space. The tier must list each of
                  them in its spaceParameters.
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
              parentSpace:
                description: ParentSpace names the Space whose users this one inherits.
                pattern: ^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$
                type: string
              targetCluster:
                description: |-
                  TargetCluster is the member cluster to provision on. After a change, the
                  old copy meets the DeletionPolicy once the new one is ready. Data is not
                  moved.
                type: string
              targetClusterRoles:
                description: TargetClusterRoles is carried for whatever chooses the
                  target cluster.
                items:
                  type: string
                type: array
              tierName:
                description: TierName names an NSTemplateTier in the same namespace.
                pattern: ^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$
                type: string
            type: object
          status:
            description: SpaceStatus is what the host knows of a Space.
            properties:
              clusters:
                description: Clusters are all the clusters that may hold a copy.
                items:
                  type: string
                type: array
              conditions:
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
              grants:
                description: Grants say who has which role, and through which Space.
                items:
                  description: Grant is one role of one user or group in a Space.
                  properties:
                    group:
                      description: Group is set in place of Username.
                      type: string
                    space:
                      description: Space is the Space, itself or an ancestor, that
                        the binding names.
                      type: string
                    spaceRole:
                      type: string
                    username:
                      type: string
                  required:
                  - space
                  - spaceRole
                  type: object
                type: array
              occupiedClusters:
                description: |-
                  OccupiedClusters are those of Clusters whose member has begun to apply
                  the Space. They hold its objects even if its set there is deleted.
                items:
                  type: string
                type: array
              provisionedNamespaces:
                description: ProvisionedNamespaces are the namespaces on the target
                  cluster.
                items:
                  description: Namespace is one of a Space's namespaces.
                  properties:
                    name:
                      type: string
                    type:
                      description: Type is "default" for the first by name, and empty
                        for the others.
                      type: string
                  required:
                  - name
                  type: object
                type: array
              targetCluster:
                description: TargetCluster is the cluster on which the Space was last
                  ready.
                type: string
              tierDeletionPolicy:
                description: |-
                  TierDeletionPolicy is the tier's as last read, which holds while the tier
                  is missing.
                enum:
                - Delete
                - Retain
                - Refuse
                type: string
              tierUpdate:
                description: |-
                  TierUpdate is present from when a change to the tier is sent to a working
                  Space until the member has applied it.
                properties:
                  failed:
                    description: Failed means that the member could not apply it.
                    type: boolean
                  tierHash:
                    description: TierHash identifies the tier's new content.
                    type: string
                required:
                - tierHash
                type: object
            type: object
        type: object
        x-kubernetes-validations:
        - message: 'the name must be a DNS label: at most 63 characters, and no dots'
          rule: self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')
    selectableFields:
    - jsonPath: .spec.parentSpace
    - jsonPath: .spec.tierName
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: settle-space
rules:
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - spacebindings.space.settle.dev
  - spaces.space.settle.dev
  resources:
  - customresourcedefinitions
  verbs:
  - get
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - space.settle.dev
  resources:
  - nstemplatetiers
  - spacebindings
  - tiertemplates
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - space.settle.dev
  resources:
  - nstemplatetiers/status
  - spaces/status
  verbs:
  - update
- apiGroups:
  - space.settle.dev
  resources:
  - spaces
  verbs:
  - get
  - list
  - patch
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: settle-space-member
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  - limitranges
  - namespaces
  - resourcequotas
  - serviceaccounts
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - networking.k8s.io
  resources:
  - networkpolicies
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - admin
  - edit
  - view
  resources:
  - clusterroles
  verbs:
  - bind
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  verbs:
  - bind
  - create
  - delete
  - escalate
  - get
  - list
  - patch
  - watch
- apiGroups:
  - space.settle.dev
  resources:
  - nstemplatesets
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - space.settle.dev
  resources:
  - nstemplatesets/status
  verbs:
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: settle-space-set-writer
rules:
- apiGroups:
  - space.settle.dev
  resources:
  - nstemplatesets
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: settle-space-template-reader
rules:
- apiGroups:
  - space.settle.dev
  resources:
  - tiertemplates
  verbs:
  - get
---
# Kubernetes' roles view, edit and admin may read, and none may write. A binding
# opens any Space, a Space makes namespaces, and a template or a set is applied
# with the member controller's rights.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: settle-space-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [space.settle.dev]
  resources: [spaces, spacebindings, nstemplatetiers, nstemplatesets]
  verbs: [get, list, watch]
---
# A template may hold a Secret, which edit may read and view may not.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: settle-space-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [space.settle.dev]
  resources: [tiertemplates]
  verbs: [get, list, watch]
---
# Refuses tenants' changes to the objects that a tier made, and objects that pose
# as such. A tenant is anyone who may not make the same change in every namespace,
# so administrators and the cluster's controllers need no list of exceptions.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: settle-space-tier-objects
spec:
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: space.settle.dev/space, operator: Exists}]
    resourceRules:
    - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
  # Some controllers copy labels to what they make, but not this annotation too.
  - name: made-by-a-tier
    expression: >-
      [object, oldObject].exists(o, o != null &&
        has(o.metadata.annotations) && 'space.settle.dev/owner' in o.metadata.annotations)
  - name: not-open-to-additions
    expression: >-
      request.operation != 'UPDATE' || !has(oldObject.metadata.annotations) ||
      !('space.settle.dev/additions' in oldObject.metadata.annotations) ||
      oldObject.metadata.annotations['space.settle.dev/additions'] != 'allow'
  - name: not-a-kubelet
    expression: "!('system:nodes' in request.userInfo.groups)"
  variables:
  - name: name
    expression: "oldObject != null ? oldObject.metadata.name : object.metadata.name"
  - name: verbs
    expression: >-
      {'CREATE': ['create'], 'UPDATE': ['patch', 'update'], 'DELETE': ['delete', 'deletecollection']}[request.operation]
  validations:
  - expression: >-
      variables.verbs.exists(verb,
        authorizer.group(request.resource.group).resource(request.resource.resource).name(variables.name).check(verb).allowed())
    reason: Forbidden
    message: >-
      an object with the label space.settle.dev/space and the annotation space.settle.dev/owner belongs to
      the Space's tier: ask an administrator to change the tier, or leave those out of an object of your own
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: settle-space-tier-objects
spec:
  policyName: settle-space-tier-objects
  validationActions: [Deny]
---
# NetworkPolicies add up, so a tenant's own can admit what the tier's keeps out.
# This refuses them in a namespace whose template has the label below.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: settle-space-network-policies
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {space.settle.dev/network-policies: tier-only}
    resourceRules:
    - {apiGroups: [networking.k8s.io], apiVersions: ["*"], resources: [networkpolicies], operations: [CREATE, UPDATE]}
  validations:
  - expression: authorizer.group('networking.k8s.io').resource('networkpolicies').check('create').allowed()
    reason: Forbidden
    message: only the Space's tier may write NetworkPolicies in this namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: settle-space-network-policies
spec:
  policyName: settle-space-network-policies
  validationActions: [Deny]
---
# Refuses to delete a Space whose deletionPolicy, or whose tier's, is Refuse. The
# deletion of the Spaces' namespace is an uninstall, which destroys nothing.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: settle-space-deletion
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [space.settle.dev], apiVersions: ["*"], resources: [spaces], operations: [DELETE]}
  validations:
  - expression: >-
      oldObject.?spec.?deletionPolicy.orValue(oldObject.?status.?tierDeletionPolicy.orValue('')) != 'Refuse' ||
      namespaceObject.status.phase == 'Terminating'
    reason: Forbidden
    messageExpression: >-
      'the deletionPolicy is Refuse; to delete the Space, first choose Delete or Retain: kubectl -n ' + request.namespace +
      ' patch space ' + oldObject.metadata.name + ' --type=merge -p \'{"spec":{"deletionPolicy":"Retain"}}\''
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: settle-space-deletion
spec:
  policyName: settle-space-deletion
  validationActions: [Deny]
