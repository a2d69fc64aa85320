apiVersion: v1
kind: Namespace
metadata: {name: site-system}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sites.tutorial.settle.dev}
spec:
  group: tutorial.settle.dev
  names: {kind: Site, plural: sites}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Synced")].reason'}
        - {name: Secret, type: string, jsonPath: .status.connectionSecretName}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [host]
              properties:
                host: {type: string}
                # The rest is managed.Spec.
                approvalPolicy: {type: string}
                connectionSecretName: {type: string}
                deletionPolicy: {type: string}
                observeOnly: {type: boolean}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
