import { z } from 'zod';
import {
  type AllowedNamespaces,
  allowedNamespacesShape,
  type Listener,
  listenerStatusesShape,
  listenersShape,
  readAllowedNamespaces,
  readListeners,
} from '../gateway/listeners.ts';
import { conditionOf, conditionsShape, GATEWAY_API_KIND, verdictOf } from '../gateway/references.ts';
import { readHostAnnotations, readTargets } from '../hostnames/host-annotations.ts';
import { optionalList, optionalText, readShape } from './fields.ts';
import { type Kind, ownNamespaceOf } from './kind.ts';

/** The other types of address, such as `NamedAddress`, mean something only to the Gateway's controller. */
const ADDRESS_TYPES = ['IPAddress', 'Hostname'];

const gatewayShape = z.object({
  spec: z.object({
    gatewayClassName: optionalText,
    defaultScope: optionalText,
    listeners: listenersShape,
    allowedListeners: z.object({ namespaces: allowedNamespacesShape }).nullish(),
  }),
  status: z
    .object({
      addresses: optionalList(z.object({ type: optionalText, value: optionalText })),
      conditions: conditionsShape,
      listeners: listenerStatusesShape,
    })
    .nullish(),
});

export interface Gateway {
  listeners: Listener[];
  inStatus: string[];
  targets: string[] | undefined;
  /** This is set if its controller says that it cannot take traffic. */
  isUnprogrammed: boolean;
  /** Whether it takes the routes that ask for the default Gateways. */
  isDefault: boolean;
  listenerSetNamespaces: AllowedNamespaces;
}

/** A Gateway emits nothing itself. Its routes look for it. */
export const GATEWAY: Kind<Gateway> = {
  ...GATEWAY_API_KIND,
  name: 'Gateway',
  plural: 'gateways',
  versions: ['v1', 'v1beta1'],
  servesOtherNamespaces: true,

  trim(object, warn, config) {
    const { gatewayClasses } = config;
    const shape = readShape(gatewayShape, object, warn);
    if (!shape) return undefined;
    const { spec, status } = shape;
    if (gatewayClasses.length > 0 && !gatewayClasses.includes(spec.gatewayClassName ?? '')) return undefined;
    const annotations = readHostAnnotations(object, warn, config);
    if (annotations === 'ignored' || verdictOf(status?.conditions) === 'refused') return undefined;

    const namespace = ownNamespaceOf(object);
    const listeners = readListeners(spec.listeners, status?.listeners, namespace, warn);
    const usable = (status?.addresses ?? []).filter(({ type }) => !type || ADDRESS_TYPES.includes(type));
    const statusAddresses = usable.map(({ value }) => value);
    return {
      listeners: listeners.filter(({ verdict }) => verdict !== 'refused'),
      inStatus: readTargets(statusAddresses, warn),
      targets: annotations.targets,
      isUnprogrammed: conditionOf(status?.conditions, 'Programmed') === false,
      isDefault: spec.defaultScope === 'All',
      listenerSetNamespaces: readAllowedNamespaces(spec.allowedListeners?.namespaces, 'None', namespace),
    };
  },
};
