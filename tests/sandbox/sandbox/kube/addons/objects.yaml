# What the add-ons install in every EKS cluster of the sandbox.
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata:
  name: ebs.csi.aws.com
spec:
  attachRequired: true
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: gp3
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.sandbox.drover.dev
spec:
  group: sandbox.drover.dev
  scope: Namespaced
  names: {kind: Database, plural: databases}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [instances, podSpec]
              properties:
                instances: {type: integer, minimum: 2}
                podSpec: {type: object, x-kubernetes-preserve-unknown-fields: true}
                storageClassName: {type: string}
            status:
              type: object
              properties:
                primary: {type: string}
                switchovers: {type: integer}
                failovers: {type: integer}
