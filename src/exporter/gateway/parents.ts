import { objectNamed, say } from '../../snapshot/warnings.ts';
import { GATEWAY, type Gateway } from '../kinds/gateway.ts';
import { type Kind, namespaceOfObject, type Output, type Related } from '../kinds/kind.ts';
import { EXPERIMENTAL_LISTENER_SET, LISTENER_SET, type ListenerSet } from '../kinds/listener-set.ts';
import { allowsNamespace } from './listeners.ts';
import type { ParentReference } from './references.ts';

/** What a Gateway or a ListenerSet offers to the routes that attach to it. */
export type Parent = Omit<Gateway, 'listenerSetNamespaces'>;

/** Finds a route's parent. It gives nothing if that is refused, left out, or of another kind, such as a mesh's Service. */
export function findParent(reference: ParentReference, related: Related, warn: Output['warn']): Parent | undefined {
  const isNamed = ({ group, name }: Kind): boolean => group === reference.group && name === reference.kind;
  if (isNamed(GATEWAY)) return lookUpParent(GATEWAY, reference.key, related, warn);
  const setKind = [LISTENER_SET, EXPERIMENTAL_LISTENER_SET].find(isNamed);
  const set = setKind && lookUpParent(setKind, reference.key, related, warn);
  return set && throughGateway(set, related, warn);
}

function throughGateway(set: ListenerSet, related: Related, warn: Output['warn']): Parent | undefined {
  const gateway = lookUpParent(GATEWAY, set.gatewayKey, related, warn);
  if (!gateway || !allowsNamespace(gateway.listenerSetNamespaces, set.namespace, related)) return undefined;
  return { ...gateway, listeners: set.listeners, targets: set.targets ?? gateway.targets };
}

/** A parent that seems to be missing may only be hidden by RBAC, so the warning names the right. */
export function lookUpParent<Value>(
  kind: Kind<Value>,
  key: string,
  related: Related,
  warn: Output['warn'],
): Value | undefined {
  const found = related.get(kind, key);
  if (found === undefined && !related.isLeftOut(kind, key)) {
    const rights = `the rights to list and watch ${kind.plural}.${kind.group} across the cluster`;
    const title = { object: `${kind.name} ${key}`, namespace: namespaceOfObject(kind, key) ?? '' };
    const parent = objectNamed(title, kind.name);
    warn(say`its ${parent} cannot be read, and gives it no hostnames. If it exists, the exporter needs ${rights}`);
  }
  return found;
}
