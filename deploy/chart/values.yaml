# This cluster's id in the fleet, such as east. Required.
cluster: ""
# The Worker's URL. Required.
url: ""

# watch: a Deployment that pushes each change. cron: a CronJob that pushes on a schedule.
mode: watch
watch:
  # One pushes; the others stand by.
  replicas: 1
  interval: 15s
  # HTTPS, for probes and metrics.
  port: 8443
  # Makes the ClusterRoles that let the exporter check who asks for /metrics. The probes need none.
  metrics: true
cron:
  # Sets both the schedule and --interval. It must divide an hour.
  everyMinutes: 5

# An existing Secret that holds a push token. With none, the exporter sends its ServiceAccount token.
tokenSecret:
  name: ""
  key: token

# An existing ConfigMap whose ca.crt signed the Worker's certificate, if no public authority did.
caConfigMap: ""
# Given that certificate as PEM, the chart makes the ConfigMap itself.
caCertificate: ""

# More fields of ExporterConfiguration, such as network, pods, excludeNamespaces, sources or ingressClasses.
# With namespaces, zone, region and domains all given, the exporter gets Roles in those namespaces alone.
config: {}

# More environment variables for every pod, such as HTTPS_PROXY and NO_PROXY, written as in a pod's env.
extraEnv: []

# Runs the exporter and the proxy from ConfigMaps on a stock Node image, in place of image.repository.
bundle:
  enabled: false
  # It must have Node 22.19 or later at /nodejs/bin/node.
  image: gcr.io/distroless/nodejs24-debian13:nonroot

# No image is published. Without the bundle, build deploy/Dockerfile in a checkout, and name here where you pushed it.
image:
  repository: kubedoh-exporter
  # The chart's appVersion by default.
  tag: ""
  # Such as sha256:1f3a…. It is used in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

resources:
  requests: { cpu: 20m, memory: 128Mi }
  limits: { cpu: "1", memory: 512Mi }
podAnnotations: {}

# These apply to every pod.
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# Pods run as their image's user, who must not be root. For an image that has no other, set runAsUser here.
podSecurityContext: {}
# PodMonitors for the exporter and the proxy. The cluster must have the Prometheus Operator.
podMonitor:
  enabled: false
  # The labels by which your Prometheus selects PodMonitors.
  labels: {}
  # Prometheus' own by default.
  interval: ""

# kubedoh nameserver, which answers the Internet for the host zones that have a delegation.
nameserver:
  enabled: false
  # An existing Secret that holds a token with the role replica. With none, it sends the proxy's ServiceAccount token.
  tokenSecret:
    name: ""
    key: token
  # As proxy.probe.
  probe: true
  # Identical UDP replies a second for one network. 0 means no limit.
  rateLimit: 50
  service:
    annotations: {}
    loadBalancerIP: ""
    loadBalancerClass: ""
    # Makes a second Service for TCP, where a load balancer cannot have both protocols. Give the two one address.
    separateTCP: false
  replicas: 2
  port: 5353
  metricsPort: 9153
  resources:
    requests: { cpu: 20m, memory: 128Mi }
    limits: { cpu: "1", memory: 512Mi }

# kubedoh proxy, which takes plain DNS from CoreDNS and pods. It runs from the exporter's image, and shares caConfigMap
# and podAnnotations with it. Outside names go to the node's resolvers.
proxy:
  enabled: false
  # An existing Secret that holds a token. With none, the proxy sends its ServiceAccount token, and keeps a replica.
  tokenSecret:
    name: ""
    key: token
    # The role of that token. With query the proxy asks the Worker for each name, and with replica it keeps a copy.
    role: query
  # Whether a replica probes load balancers. A list of CIDRs limits it to those, and covers targets in them too.
  probe: true
  # The CIDRs that may ask. With none, private addresses may.
  allow: []
  # A fixed cluster IP for its Service, since CoreDNS must be given an address.
  clusterIP: ""
  service:
    # NodePort and LoadBalancer require proxy.allow, and keep clients' addresses.
    type: ClusterIP
    annotations: {}
  replicas: 2
  port: 5353
  # Plain HTTP, for health checks and metrics.
  metricsPort: 9153
  resources:
    requests: { cpu: 20m, memory: 128Mi }
    limits: { cpu: "1", memory: 512Mi }
