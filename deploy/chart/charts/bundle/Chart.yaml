# Helm stores a chart's own files in each release's Secret, beside the manifests that hold them again. It does not
# store a subchart's, so keeping the bundle here halves the Secret.
apiVersion: v2
name: bundle
description: Holds the compressed program
version: 1.0.0
