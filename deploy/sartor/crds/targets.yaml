apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: targets.sartor.dev
spec:
  group: sartor.dev
  scope: Cluster
  names:
    kind: Target
    listKind: TargetList
    plural: targets
    singular: target
    categories: [sartor]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Generation, type: integer, jsonPath: .metadata.generation, priority: 1}
        - {name: Observed, type: integer, jsonPath: .status.observedGeneration, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Error, type: string, jsonPath: .status.error}
      schema:
        openAPIV3Schema:
          description: A cluster or site, with the labels and variables that policies may use.
          type: object
          properties:
            # Pruning would hide a mistyped field from sartor, which reports it.
            spec:
              description: As in a policy file. sartor checks it, and reports faults in status.error.
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                observedGeneration:
                  description: The generation that this status is about.
                  type: integer
                  format: int64
                digest:
                  description: The digest of a Policy's module.
                  type: string
                error:
                  description: Why that generation cannot be used.
                  type: string
                lastGood:
                  description: The last version that loaded, which serves while there is an error.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                gateway:
                  description: The same four fields, as the gateway finds them.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                controller:
                  description: The same four fields, as the controller finds them.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                extProc:
                  description: The same four fields, as ext-proc finds them.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
