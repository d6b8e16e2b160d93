# docs/deploy.md describes each value.

image:
  repository: sartor
  tag: "" # by default, the chart's appVersion
  digest: "" # sha256:...
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The target that this cluster is.
target: ""
targetLabels: {}
vars: {}

# Whether Policy and Target resources are served.
customResources: true

# Policy files, from name to text. KubeAdmiral's and Karmada's policies go here too.
policyFiles: {}

# The resources that policies look up. For the nodepool and placement modules:
#   - {apiGroups: [""], resources: [nodes]}
#   - {apiGroups: [apps.openyurt.io], resources: [nodepools]}
lookups: []

# With neither of the next two, Helm makes a certificate and keeps it across upgrades.
tls:
  existingSecret: "" # must hold tls.crt, tls.key and ca.crt
certManager:
  enabled: false
  issuerRef: {} # {name, kind, group}; by default, a self-signed CA

# PEM text. If set, only callers with a certificate from this CA are served.
clientCA: ""

replicas: 2 # of the webhook
drainSeconds: 5

webhook:
  enabled: true
  extraArgs: []

gateway:
  enabled: false
  replicas: 2
  upstreams: [https://kubernetes.default.svc]
  allowViewPatches: "" # status or all
  serviceType: ClusterIP
  # The further names and IP addresses by which clients reach it, for its certificate.
  hosts: []
  addresses: []
  tls:
    existingSecret: "" # must hold tls.crt and tls.key
  extraArgs: []

controller:
  enabled: false
  replicas: 2
  allowRollouts: false
  dryRun: false
  # The resources that it may watch and patch.
  reconciles:
    - {apiGroups: [""], resources: [nodes, pods, configmaps]}
    - {apiGroups: [apps.openyurt.io], resources: [yurtstaticsets]}
  extraArgs: []

# About 40 MiB when idle, up to 64 MiB of request bodies, and up to 128 MiB for each running module call.
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 512Mi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

priorityClassName: ""
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
podAnnotations: {}

# For modules from registries, such as --allow-registry=registry.example.com/policies.
extraArgs: []
extraEnv: []

# For modules that policyFiles name by path, and for keys, CAs and logins.
extraVolumes: []
extraVolumeMounts: []
