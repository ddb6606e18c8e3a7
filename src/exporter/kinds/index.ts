import { z } from 'zod';
import type { ExporterConfig } from '../../config/exporter.ts';
import type { KubeObject } from '../../kube/watch-stream.ts';
import type { HostSource } from '../../snapshot/manifest.ts';
import { DNS_ENDPOINT } from './dns-endpoint.ts';
import { ENDPOINT_SLICE } from './endpoint-slice.ts';
import { GATEWAY } from './gateway.ts';
import { INGRESS } from './ingress.ts';
import { ISTIO_KINDS } from './istio.ts';
import { isRead, type Kind, kindTag } from './kind.ts';
import { EXPERIMENTAL_LISTENER_SET, LISTENER_SET } from './listener-set.ts';
import { GKE_SERVICE_EXPORT, GKE_SERVICE_IMPORT, SERVICE_EXPORT, SERVICE_IMPORT } from './multicluster.ts';
import { NAMESPACE } from './namespace.ts';
import { NODE } from './node.ts';
import { OPENSHIFT_ROUTE } from './openshift.ts';
import { POD } from './pod.ts';
import { ROUTES } from './route.ts';
import { SERVICE } from './service.ts';
import { TRAEFIK_KINDS } from './traefik.ts';

/** Every kind that the exporter reads. A one-shot export lists them in this order. */
export const KINDS: readonly Kind[] = [
  NAMESPACE,
  NODE,
  SERVICE,
  ENDPOINT_SLICE,
  POD,
  INGRESS,
  DNS_ENDPOINT,
  SERVICE_EXPORT,
  SERVICE_IMPORT,
  GKE_SERVICE_EXPORT,
  GKE_SERVICE_IMPORT,
  GATEWAY,
  LISTENER_SET,
  EXPERIMENTAL_LISTENER_SET,
  ...ROUTES,
  ...ISTIO_KINDS,
  ...TRAEFIK_KINDS,
  OPENSHIFT_ROUTE,
];

export function kindsToRead(config: ExporterConfig): Kind[] {
  return KINDS.filter((kind) => isRead(kind, config));
}

/** Describes every source of hostnames, as a manifest does for the Registry. */
export function hostSources(): HostSource[] {
  const tagsOf = (kinds: readonly Kind[]) => Object.fromEntries(kinds.map((kind) => [kind.name, kindTag(kind)]));
  const claiming = KINDS.filter(({ source }) => source);
  return [...Map.groupBy(claiming, ({ source }) => source?.name ?? '')].map(([name, kinds]) => {
    return { name, kinds: tagsOf(kinds), needs: tagsOf(kinds.flatMap(({ source }) => source?.needs ?? [])) };
  });
}

/** The config's own schema takes any name for a source, since only the kinds here say which there are. */
export const sourceNames = z.array(z.enum(hostSources().map(({ name }) => name)));

/** Finds an object's kind. The group counts, because names repeat: Knative has a Service too. */
export function kindOf({ kind: name, apiVersion }: KubeObject): Kind | undefined {
  const named = KINDS.filter((kind) => kind.name === name);
  if (typeof apiVersion !== 'string') return named[0];
  const group = apiVersion.split('/').at(-2) ?? '';
  return named.find((kind) => kind.group === group);
}
