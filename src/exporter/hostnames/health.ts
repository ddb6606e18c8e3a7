// Finds the facts that a claim's health rests on. The verdict comes later, once it is known who owns the name.

import { compareText } from '../../base/lists.ts';
import { canonicalProbe } from '../../config/probe.ts';
import type { Backend, HostRow, Obstacle } from '../../snapshot/families/hostnames.ts';
import { MAX_BACKENDS } from '../../snapshot/limits.ts';
import { objectNamed, say } from '../../snapshot/warnings.ts';
import { ENDPOINT_SLICE, isServing } from '../kinds/endpoint-slice.ts';
import { capped } from '../kinds/fields.ts';
import type { Kind, Lookups, Output, Question, Related, Warn } from '../kinds/kind.ts';
import { namespaceOfObject } from '../kinds/kind.ts';
import { SERVICE_OBJECTS, type Service } from '../kinds/service-object.ts';
import { storableText } from './claim.ts';

/** A backend as an object names it. */
export interface BackendReference {
  /** This is `<namespace>/<name>`. A backend of another kind has none. */
  service?: string | undefined;
  role?: Backend['role'];
  isWeightless?: true | undefined;
  /** This is set if `service` names an object that should have led to the backends, and does not exist. */
  isDeadEnd?: true;
}

/** Where an object's traffic arrives. */
export interface Entrance {
  /** These are addresses and the hostnames of load balancers, as a controller wrote them in a status. */
  inStatus: string[];
  /** These replace the addresses in the status, if there are any. */
  targets: string[] | undefined;
  /** Each is written as in `tcp/443`. Where they are unknown, the web's ports are tried, and then any. */
  ports?: string[];
}

export const WEB_PORTS = ['tcp/80', 'tcp/443'];

/** The spellings of a path that controllers take to match every request. */
const ROOT_PATH = /^\^?(\/\??)?(\(\))?(\*|\.\*|\(\.\*\))?\$?$/;

export function isRootPath(path: string | null | undefined): boolean {
  return ROOT_PATH.test(path ?? '');
}

export function onSidePath<Reference extends BackendReference>(reference: Reference): Reference {
  return { ...reference, role: 'side' };
}

type BackendFacts = Pick<Backend, 'state' | 'drained'>;

const BACKEND_FACTS: Question<BackendFacts> = {
  name: 'backend',
  answer(key, related) {
    const service = related.get(SERVICE_OBJECTS, key);
    if (!service) return { state: related.isLeftOut(SERVICE_OBJECTS, key) ? 'unjudged' : 'missing' };
    return { state: stateOf(service, related), drained: service.annotations?.drained };
  },
};

function stateOf({ key, row, hasSelector }: Service, related: Lookups): Backend['state'] {
  const slices = related.inGroup(ENDPOINT_SLICE, key);
  // Such a Service leads somewhere that Kubernetes knows nothing of.
  if (row.alias !== undefined || (!hasSelector && slices.length === 0)) return 'unjudged';
  return isServing(slices) ? undefined : 'unready';
}

export function isMissing({ service }: BackendReference, related: Related): boolean {
  return service !== undefined && related.ask(BACKEND_FACTS, service).state === 'missing';
}

/** Gives each distinct backend with its state, those of the root first. `refused` is one that is known not to work. */
export function judgedBackends(
  references: readonly BackendReference[],
  related: Related,
  warn: Warn,
  refused?: BackendReference,
): Backend[] | undefined {
  const judged = references.map((reference): Backend => {
    const { service, role, isWeightless } = reference;
    if (service === undefined || isWeightless) return { role, state: 'unjudged' };
    if (reference.isDeadEnd) return { service: serviceKeyOf(service), role, state: 'missing' };
    const { state, drained } = related.ask(BACKEND_FACTS, service);
    const isRefused = service === refused?.service && state !== 'missing';
    return { service: serviceKeyOf(service), role, state: isRefused ? 'unresolved' : state, drained };
  });
  const byText = new Map(judged.map((backend) => [`${backend.role ?? ''} ${backend.service}`, backend]));
  const sorted = [...byText].sort(([a], [b]) => compareText(a, b)).map(([, backend]) => backend);
  return sorted.length > 0 ? capped(sorted, MAX_BACKENDS, 'backends', warn) : undefined;
}

/** Stands for the backends behind an object, such as a delegate, that was not found. */
export function unfollowed(kind: Kind, key: string, related: Related, warn: Output['warn']): BackendReference {
  if (related.isLeftOut(kind, key)) return {};
  const title = { object: `${kind.name} ${key}`, namespace: namespaceOfObject(kind, key) ?? '' };
  warn(say`its ${objectNamed(title, kind.name)} does not exist or cannot be read, so it counts as a missing backend`);
  return { service: key, isDeadEnd: true };
}

function serviceKeyOf(objectKey: string): string {
  const [namespace, name] = objectKey.split('/');
  return storableText(`${name}.${namespace}`);
}

/** With only weights of 0, a controller answers each request with an error. */
export function weightObstacle(references: readonly BackendReference[]): Obstacle | undefined {
  const ofRoot = references.filter(({ role }) => role !== 'side');
  const main = ofRoot.length > 0 ? ofRoot : references;
  return main.length > 0 && main.every(({ isWeightless }) => isWeightless) ? { kind: 'weightless' } : undefined;
}

/** Gives the Services that an address stands for: by their load balancer, their cluster IP or their own name. */
function servicesAt(address: string, related: Lookups): readonly Service[] {
  const [name, namespace, subtree] = address.split('.');
  const named = subtree === 'svc' ? related.get(SERVICE_OBJECTS, `${namespace}/${name}`) : undefined;
  return named ? [named] : related.inGroup(SERVICE_OBJECTS, address);
}

/** Says whether the Services at an address, on some ports, are up. If not, it names one. */
const WAY_IN: Question<'up' | 'unknown' | { down: string }> = {
  name: 'way in',
  answer(subject, related) {
    const [address = '', ...ports] = subject.split(' ');
    const all = servicesAt(address, related);
    const wanted = ports.length > 0 ? ports : WEB_PORTS;
    // On k3s every load balancer has the nodes' addresses, so only the port tells a controller from a database.
    const onPort = all.filter(({ row }) =>
      row.ports.some(([, protocol, port]) => wanted.includes(`${protocol}/${port}`)),
    );
    const services = onPort.length === 0 && ports.length === 0 ? all : onPort;
    if (services.some((service) => stateOf(service, related) === undefined)) return 'up';
    const failed = services.filter((service) => stateOf(service, related) === 'unready');
    const [down] = failed.map(({ key }) => key).sort();
    return down ? { down } : 'unknown';
  },
};

/** A target is most often another name for the address in the status, which is judged if the target cannot be. */
export function wayInObstacle(
  { inStatus, targets = [], ports = [] }: Entrance,
  related: Related,
): Obstacle | undefined {
  for (const addresses of [targets, inStatus]) {
    const ways = addresses.map((address) => related.ask(WAY_IN, [address, ...ports].join(' ')));
    if (ways.includes('up')) return undefined;
    const failed = ways.find((way) => typeof way === 'object');
    if (failed) return { kind: 'wayIn', service: serviceKeyOf(failed.down) };
  }
  return undefined;
}

/** Judges Services that are known to be a way in, though they do not have the claim's address. */
export function wayInThrough(serviceKeys: string[], related: Related): Obstacle | undefined {
  return wayInObstacle({ inStatus: serviceKeys.map((key) => `${serviceKeyOf(key)}.svc`), targets: undefined }, related);
}

const IS_ONLY_CLUSTER_IP: Question<boolean> = {
  name: 'cluster IP',
  answer(address, related) {
    const services = related.inGroup(SERVICE_OBJECTS, address);
    return services.length > 0 && !services.some(({ balancer }) => balancer.includes(address));
  },
};

type Addresses = Pick<HostRow, 'values' | 'written' | 'reach'>;

/** Gives an entrance's addresses. Cluster IPs make a claim of their own, since only some clients can reach them. */
export function addressesOf({ inStatus, targets }: Entrance, related: Related): Addresses[] {
  if (targets) return [{ values: targets, written: true }];
  const clusterIps = inStatus.filter((address) => related.ask(IS_ONLY_CLUSTER_IP, address));
  if (clusterIps.length === 0) return [{ values: inStatus }];
  const outside = inStatus.filter((address) => !clusterIps.includes(address));
  return [{ values: clusterIps, reach: 'clusterIps' }, ...(outside.length > 0 ? [{ values: outside }] : [])];
}

/** A web server on several ports, each written as in `tcp/443`, is probed on the one that most of its clients use. */
export function probeAmong(ports: string[]): string | undefined {
  const port = ports.includes('tcp/443') ? 'tcp/443' : ports.toSorted()[0];
  return port && canonicalProbe(port.replace('/', ':'));
}

/** Gives the probe of a web server that has no annotation for one. */
export function webProbe(hasTls: boolean): string {
  return hasTls ? 'tcp:443' : 'tcp:80';
}
