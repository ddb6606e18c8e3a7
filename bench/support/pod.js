import { ENDPOINTS_EACH, range, serviceFacts } from './clusters.js';

const TIME = '2026-01-01T00:00:00Z';

function container(name) {
  const probe = { httpGet: { path: '/healthz', port: 8080, scheme: 'HTTP' }, periodSeconds: 10 };
  return {
    name,
    image: `images.example.com/shop/${name}:1.24.3`,
    env: range(12).map((at) => ({ name: `SETTING_NUMBER_${at}`, value: `a value of about the usual length ${at}` })),
    ports: [{ name: 'http', containerPort: 8080, protocol: 'TCP' }],
    resources: { requests: { cpu: '100m', memory: '128Mi' }, limits: { memory: '512Mi' } },
    volumeMounts: [{ name: 'config', mountPath: '/etc/config', readOnly: true }],
    livenessProbe: probe,
    readinessProbe: probe,
  };
}

/** The pod behind endpoint number `at`, as a Deployment with a sidecar makes it. */
export function realisticPod(at) {
  const { path, endpoints } = serviceFacts(Math.floor(at / ENDPOINTS_EACH));
  const [namespace, app] = path.split('/');
  const ip = endpoints[at % ENDPOINTS_EACH];
  const uid = `00000000-0000-4000-8000-${String(at).padStart(12, '0')}`;
  const containers = ['app', 'sidecar'].map(container);
  const fields = Object.fromEntries(
    containers[0].env.map(({ name }) => [`k:{"name":"${name}"}`, { '.': {}, 'f:name': {}, 'f:value': {} }]),
  );
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name: `${app}-7d9c8b6f5-${at}`,
      namespace,
      uid,
      creationTimestamp: TIME,
      labels: { app, 'pod-template-hash': '7d9c8b6f5', version: '1.24.3' },
      ownerReferences: [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: `${app}-7d9c8b6f5`, uid, controller: true }],
      managedFields: ['kube-controller-manager', 'kubelet'].map((manager) => ({
        ...{ manager, operation: 'Update', apiVersion: 'v1', time: TIME, fieldsType: 'FieldsV1' },
        fieldsV1: { 'f:spec': { 'f:containers': { 'k:{"name":"app"}': { 'f:env': fields } } } },
      })),
    },
    spec: { containers, nodeName: `node-${at % 3}`, volumes: [{ name: 'config', configMap: { name: app } }] },
    status: {
      phase: 'Running',
      podIP: ip,
      podIPs: [{ ip }],
      startTime: TIME,
      conditions: ['Initialized', 'Ready', 'ContainersReady', 'PodScheduled'].map((type) => ({
        type,
        status: 'True',
        lastTransitionTime: TIME,
      })),
      containerStatuses: containers.map(({ name, image }) => ({
        ...{ name, image, imageID: `${image}@sha256:${'0'.repeat(64)}`, containerID: `containerd://${'0'.repeat(64)}` },
        ...{ ready: true, restartCount: 0, state: { running: { startedAt: TIME } } },
      })),
    },
  };
}
