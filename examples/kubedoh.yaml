# The demo's resolver configuration.
apiVersion: kubedoh/v1alpha1
kind: ResolverConfiguration
defaultCluster: east
federations:
  - name: myfederation
    domain: example.com
hostZones:
  - domain: corp.example
