# The demo cluster east, as kubectl prints it, less the fields that DNS does not use.
# It has no checkout service, so federated lookups for that leave it.
apiVersion: v1
items:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: coredns
      namespace: kube-system
    data:
      Corefile: |
        .:53 {
            kubernetes cluster.local in-addr.arpa ip6.arpa
        }
  - apiVersion: v1
    kind: Node
    metadata:
      name: east-1
      labels:
        topology.kubernetes.io/region: us-east1
        topology.kubernetes.io/zone: us-east1-b
  - apiVersion: v1
    kind: Service
    metadata:
      name: kubernetes
      namespace: default
    spec:
      clusterIPs: [10.101.0.1]
      ports: [{ name: https, port: 443 }]
  - apiVersion: v1
    kind: Service
    metadata:
      name: web
      namespace: shop
      annotations:
        kubedoh/export: "true"
        service.alpha.kubernetes.io/dns-label-name: storefront
    spec:
      type: LoadBalancer
      clusterIPs: [10.101.0.20, fd00:1::20]
      ports: [{ name: http, port: 80 }]
    status:
      loadBalancer:
        ingress: [{ ip: 203.0.113.10 }, { ip: 2001:db8:1::10 }]
  - apiVersion: discovery.k8s.io/v1
    kind: EndpointSlice
    metadata:
      name: web-1
      namespace: shop
      labels:
        kubernetes.io/service-name: web
    addressType: IPv4
    ports: [{ name: http, port: 8080 }]
    endpoints:
      - { addresses: [10.1.1.5] }
      - { addresses: [10.1.1.6] }
  - apiVersion: v1
    kind: Service
    metadata:
      name: pg
      namespace: data
      annotations:
        kubedoh/export: "true"
    spec:
      clusterIPs: [None]
      ports: [{ name: sql, port: 5432 }]
  - apiVersion: discovery.k8s.io/v1
    kind: EndpointSlice
    metadata:
      name: pg-1
      namespace: data
      labels:
        kubernetes.io/service-name: pg
    addressType: IPv4
    ports: [{ name: sql, port: 5432 }]
    endpoints:
      - { addresses: [10.1.2.10], hostname: pg-0 }
  - apiVersion: v1
    kind: Service
    metadata:
      name: db
      namespace: shop
    spec:
      type: ExternalName
      externalName: pg.data.svc.cluster.local
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-1
      namespace: shop
    status:
      phase: Running
      podIP: 10.1.1.5
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata:
      name: storefront
      namespace: shop
    spec:
      rules:
        - host: shop.corp.example
          http:
            paths:
              - { path: /, pathType: Prefix, backend: { service: { name: web, port: { name: http } } } }
    status:
      loadBalancer:
        ingress: [{ ip: 203.0.113.15 }]
kind: List
