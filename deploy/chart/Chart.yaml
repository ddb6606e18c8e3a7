apiVersion: v2
name: kubedoh
description: Exports a cluster's services to a kubedoh resolver, and optionally forwards its pods' queries there
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.25.0-0"
dependencies:
  - { name: bundle, version: 1.0.0 }
